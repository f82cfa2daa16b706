//! The methods of the traits in `num-traits`. rustc checks each row against the library wherever one is used.

use proc_macro2::TokenStream;

use self::Receiver::{Borrowed, Missing, Owned};

/// How a method takes `self`.
#[derive(Clone, Copy, PartialEq)]
pub enum Receiver {
    Owned,
    Borrowed,
    Missing,
}

/// Methods that have one signature.
pub struct Row {
    names: &'static str,
    pub receiver: Receiver,
    params: &'static [&'static str],
    result: &'static str,
    /// Whether Rust's numbers have inherent methods of these names.
    pub is_inherent: bool,
}

const fn inherent(receiver: Receiver, params: &'static [&str], result: &'static str, names: &'static str) -> Row {
    Row { names, receiver, params, result, is_inherent: true }
}

const fn added(receiver: Receiver, params: &'static [&str], result: &'static str, names: &'static str) -> Row {
    Row { names, receiver, params, result, is_inherent: false }
}

const OPTION: &str = "::core::option::Option<Self>";

const FLOATS: &[Row] = &[
    inherent(Owned, &[], "bool", "is_sign_positive is_sign_negative"),
    inherent(Owned, &[], "Self", "floor ceil round trunc fract abs signum recip to_degrees to_radians"),
    inherent(Owned, &["Self"], "Self", "max min"),
    inherent(Owned, &["i32"], "Self", "powi"),
    inherent(Missing, &[], "Self", "min_value max_value"),
    added(Missing, &[], "Self", "min_positive_value epsilon"),
];

const SPECIAL: &[Row] = &[
    inherent(Owned, &[], "bool", "is_nan is_infinite is_finite is_normal is_subnormal"),
    inherent(Owned, &[], "::core::num::FpCategory", "classify"),
    inherent(Owned, &["Self", "Self"], "Self", "clamp"),
    added(Missing, &[], "Self", "nan infinity neg_infinity neg_zero"),
];

const ANALYSIS: &[Row] = &[
    inherent(Owned, &[], "Self", "sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10"),
    inherent(Owned, &[], "Self", "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"),
    inherent(Owned, &[], "(Self, Self)", "sin_cos"),
    inherent(Owned, &["Self"], "Self", "powf log hypot atan2 abs_sub"),
    inherent(Owned, &["Self", "Self"], "Self", "mul_add"),
];

const INTEGERS: &[Row] = &[
    inherent(Owned, &[], "u32", "count_ones count_zeros leading_ones leading_zeros trailing_ones trailing_zeros"),
    inherent(Owned, &[], "Self", "swap_bytes reverse_bits to_le to_be"),
    inherent(Owned, &["u32"], "Self", "rotate_left rotate_right pow"),
    inherent(Missing, &["Self"], "Self", "from_le from_be"),
    added(Owned, &["u32"], "Self", "signed_shl signed_shr unsigned_shl unsigned_shr"),
];

const SIGNS: &[Row] = &[
    inherent(Borrowed, &[], "Self", "abs signum"),
    inherent(Borrowed, &[], "bool", "is_positive is_negative"),
    inherent(Borrowed, &["&Self"], "Self", "abs_sub"),
];

const DIVISIONS: &[Row] = &[
    inherent(Borrowed, &["&Self"], "Self", "div_euclid rem_euclid"),
    added(Borrowed, &["&Self"], "(Self, Self)", "div_rem_euclid"),
];

/// The methods of `FloatConst`.
pub const CONSTANTS: &str = "E FRAC_1_PI FRAC_1_SQRT_2 FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 \
                             FRAC_PI_8 LN_10 LN_2 LOG10_2 LOG10_E LOG2_10 LOG2_E PI SQRT_2 TAU";

macro_rules! conversions {
    ($($ty:ident)*) => {
        const TO_PRIMITIVE: &[Row] = &[$(added(
            Borrowed,
            &[],
            concat!("::core::option::Option<::core::primitive::", stringify!($ty), ">"),
            concat!("to_", stringify!($ty)),
        )),*];
        const FROM_PRIMITIVE: &[Row] =
            &[$(added(Missing, &[stringify!($ty)], OPTION, concat!("from_", stringify!($ty)))),*];
    };
}
conversions!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

/// A trait's name, the method whose call shows that it is in scope, and all its methods.
type Trait = (&'static str, Option<&'static str>, &'static [&'static [Row]]);

/// Of two that have a method of one name, the first is the one that takes `self` more directly or is the more common.
#[rustfmt::skip]
const TRAITS: &[Trait] = &[
    ("Float", Some("integer_decode"), &[FLOATS, SPECIAL, ANALYSIS, &[inherent(Owned, &["Self"], "Self", "copysign")]]),
    ("Real", Some("atanh"), &[FLOATS, ANALYSIS]),
    ("FloatCore", Some("integer_decode"), &[FLOATS, SPECIAL]),
    ("PrimInt", Some("signed_shl"), &[INTEGERS]),
    ("Saturating", Some("saturating_sub"), &[&[inherent(Owned, &["Self"], "Self", "saturating_add saturating_sub")]]),
    ("MulAdd", Some("mul_add"), &[&[inherent(Owned, &["Self", "Self"], "Self", "mul_add")]]),
    ("Inv", Some("inv"), &[&[added(Owned, &[], "Self", "inv")]]),
    ("Signed", Some("abs_sub"), &[SIGNS]),
    ("Euclid", Some("div_rem_euclid"), &[DIVISIONS]),
    ("Zero", Some("set_zero"), &[&[
        added(Missing, &[], "Self", "zero"), added(Borrowed, &[], "bool", "is_zero"), added(Borrowed, &[], "()", "set_zero"),
    ]]),
    ("One", Some("set_one"), &[&[
        added(Missing, &[], "Self", "one"), added(Borrowed, &[], "bool", "is_one"), added(Borrowed, &[], "()", "set_one"),
    ]]),
    ("ToPrimitive", Some("to_isize"), &[TO_PRIMITIVE]),
    ("FromPrimitive", None, &[FROM_PRIMITIVE]),
    ("Bounded", None, &[&[inherent(Missing, &[], "Self", "min_value max_value")]]),
    ("FloatConst", None, &[&[added(Missing, &[], "Self", CONSTANTS)]]),
    ("CheckedAdd", Some("checked_add"), &[&[inherent(Borrowed, &["&Self"], OPTION, "checked_add")]]),
    ("CheckedSub", Some("checked_sub"), &[&[inherent(Borrowed, &["&Self"], OPTION, "checked_sub")]]),
    ("CheckedMul", Some("checked_mul"), &[&[inherent(Borrowed, &["&Self"], OPTION, "checked_mul")]]),
    ("CheckedDiv", Some("checked_div"), &[&[inherent(Borrowed, &["&Self"], OPTION, "checked_div")]]),
    ("CheckedRem", Some("checked_rem"), &[&[inherent(Borrowed, &["&Self"], OPTION, "checked_rem")]]),
    ("CheckedShl", Some("checked_shl"), &[&[inherent(Borrowed, &["u32"], OPTION, "checked_shl")]]),
    ("CheckedShr", Some("checked_shr"), &[&[inherent(Borrowed, &["u32"], OPTION, "checked_shr")]]),
    ("CheckedNeg", Some("checked_neg"), &[&[inherent(Borrowed, &[], OPTION, "checked_neg")]]),
    ("WrappingAdd", Some("wrapping_add"), &[&[inherent(Borrowed, &["&Self"], "Self", "wrapping_add")]]),
    ("WrappingSub", Some("wrapping_sub"), &[&[inherent(Borrowed, &["&Self"], "Self", "wrapping_sub")]]),
    ("WrappingMul", Some("wrapping_mul"), &[&[inherent(Borrowed, &["&Self"], "Self", "wrapping_mul")]]),
    ("WrappingShl", Some("wrapping_shl"), &[&[inherent(Borrowed, &["u32"], "Self", "wrapping_shl")]]),
    ("WrappingShr", Some("wrapping_shr"), &[&[inherent(Borrowed, &["u32"], "Self", "wrapping_shr")]]),
    ("WrappingNeg", Some("wrapping_neg"), &[&[inherent(Borrowed, &[], "Self", "wrapping_neg")]]),
    ("SaturatingAdd", Some("saturating_add"), &[&[inherent(Borrowed, &["&Self"], "Self", "saturating_add")]]),
    ("SaturatingSub", Some("saturating_sub"), &[&[inherent(Borrowed, &["&Self"], "Self", "saturating_sub")]]),
    ("SaturatingMul", Some("saturating_mul"), &[&[inherent(Borrowed, &["&Self"], "Self", "saturating_mul")]]),
];

/// A method of one trait.
#[derive(Clone, Copy)]
pub struct Method {
    pub name: &'static str,
    pub owner: &'static str,
    /// None if no method of the trait has a receiver.
    pub probe: Option<&'static str>,
    pub row: &'static Row,
}

impl Method {
    /// Each that has this name.
    pub fn all(name: &str) -> impl Iterator<Item = Self> {
        TRAITS.iter().filter_map(move |&(owner, probe, groups)| {
            // Every method call comes here, and a macro is built with no optimisation.
            let mut rows = groups.iter().copied().flatten().filter(|row| row.names.contains(name));
            rows.find_map(|row| Some(Self { name: row.names.split(' ').find(|it| *it == name)?, owner, probe, row }))
        })
    }

    /// How many arguments the call that probes for its trait takes.
    pub fn probe_arity(self) -> usize {
        let own = self.probe.and_then(|probe| Self::all(probe).find(|it| it.owner == self.owner));
        own.map_or(0, |probe| probe.row.params.len())
    }

    /// The types of those after `self`.
    pub fn params(self) -> Vec<TokenStream> {
        self.row.params.iter().copied().map(parse_type).collect()
    }

    pub fn result(self) -> TokenStream {
        parse_type(self.row.result)
    }
}

/// A user may have given the name of a primitive to another type.
fn parse_type(ty: &str) -> TokenStream {
    let module = if crate::names::is_scalar(ty) { "::core::primitive::" } else { "" };
    format!("{module}{ty}").parse().expect("the table holds types")
}
