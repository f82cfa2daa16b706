//! The methods of the traits in `num-traits`, and how each is called by its path.

/// What some methods take, as a message shows it, and their names.
type Row = (&'static str, &'static str);

const FLOATS: &[Row] = &[
    ("", "min_value max_value min_positive_value epsilon"),
    ("x", "is_sign_positive is_sign_negative floor ceil round trunc fract abs signum recip to_degrees to_radians"),
    ("x, y", "max min powi"),
];

const SPECIAL: &[Row] = &[
    ("", "nan infinity neg_infinity neg_zero"),
    ("x", "is_nan is_infinite is_finite is_normal is_subnormal classify"),
    ("x, y, z", "clamp"),
];

const ANALYSIS: &[Row] = &[
    ("x", "sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10"),
    ("x", "sin cos tan sin_cos asin acos atan sinh cosh tanh asinh acosh atanh"),
    ("x, y", "powf log hypot atan2 abs_sub"),
    ("x, y, z", "mul_add"),
];

const INTEGERS: &[Row] = &[
    ("x", "count_ones count_zeros leading_ones leading_zeros trailing_ones trailing_zeros"),
    ("x", "swap_bytes reverse_bits to_le to_be from_le from_be"),
    ("x, n", "rotate_left rotate_right pow signed_shl signed_shr unsigned_shl unsigned_shr"),
];

/// The methods of `FloatConst`.
pub const CONSTANTS: &str = "E FRAC_1_PI FRAC_1_SQRT_2 FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 \
                             FRAC_PI_8 LN_10 LN_2 LOG10_2 LOG10_E LOG2_10 LOG2_E PI SQRT_2 TAU";

#[rustfmt::skip]
const TRAITS: &[(&str, &[&[Row]])] = &[
    ("Float", &[FLOATS, SPECIAL, ANALYSIS, &[("x, y", "copysign")]]),
    ("Real", &[FLOATS, ANALYSIS]),
    ("FloatCore", &[FLOATS, SPECIAL]),
    ("FloatConst", &[&[("", CONSTANTS)]]),
    ("PrimInt", &[INTEGERS]),
    ("Saturating", &[&[("x, y", "saturating_add saturating_sub")]]),
    ("MulAdd", &[&[("x, y, z", "mul_add")]]),
    ("Inv", &[&[("x", "inv")]]),
    ("Signed", &[&[("&x", "abs signum is_positive is_negative"), ("&x, &y", "abs_sub")]]),
    ("Euclid", &[&[("&x, &y", "div_euclid rem_euclid div_rem_euclid")]]),
    ("Zero", &[&[("", "zero"), ("&x", "is_zero"), ("&mut x", "set_zero")]]),
    ("One", &[&[("", "one"), ("&x", "is_one"), ("&mut x", "set_one")]]),
    ("Bounded", &[&[("", "min_value max_value")]]),
    ("AsPrimitive", &[&[("x", "as_")]]),
    ("ToPrimitive", &[&[
        ("&x", "to_i8 to_i16 to_i32 to_i64 to_i128 to_isize to_f32"),
        ("&x", "to_u8 to_u16 to_u32 to_u64 to_u128 to_usize to_f64"),
    ]]),
    ("FromPrimitive", &[&[
        ("x", "from_i8 from_i16 from_i32 from_i64 from_i128 from_isize from_f32"),
        ("x", "from_u8 from_u16 from_u32 from_u64 from_u128 from_usize from_f64"),
    ]]),
    ("CheckedAdd", &[&[("&x, &y", "checked_add")]]),
    ("CheckedSub", &[&[("&x, &y", "checked_sub")]]),
    ("CheckedMul", &[&[("&x, &y", "checked_mul")]]),
    ("CheckedDiv", &[&[("&x, &y", "checked_div")]]),
    ("CheckedRem", &[&[("&x, &y", "checked_rem")]]),
    ("CheckedShl", &[&[("&x, n", "checked_shl")]]),
    ("CheckedShr", &[&[("&x, n", "checked_shr")]]),
    ("CheckedNeg", &[&[("&x", "checked_neg")]]),
    ("WrappingAdd", &[&[("&x, &y", "wrapping_add")]]),
    ("WrappingSub", &[&[("&x, &y", "wrapping_sub")]]),
    ("WrappingMul", &[&[("&x, &y", "wrapping_mul")]]),
    ("WrappingShl", &[&[("&x, n", "wrapping_shl")]]),
    ("WrappingShr", &[&[("&x, n", "wrapping_shr")]]),
    ("WrappingNeg", &[&[("&x", "wrapping_neg")]]),
    ("SaturatingAdd", &[&[("&x, &y", "saturating_add")]]),
    ("SaturatingSub", &[&[("&x, &y", "saturating_sub")]]),
    ("SaturatingMul", &[&[("&x, &y", "saturating_mul")]]),
];

/// A method of one trait.
pub struct Method {
    pub name: &'static str,
    pub owner: &'static str,
    arguments: &'static str,
}

impl Method {
    /// Each that has this name.
    pub fn all(name: &str) -> impl Iterator<Item = Self> {
        TRAITS.iter().filter_map(move |&(owner, groups)| {
            // Every method call comes here, and a macro is built with no optimisation.
            let mut rows = groups.iter().copied().flatten().filter(|(_, names)| names.contains(name));
            rows.find_map(|&(arguments, names)| {
                Some(Self { name: names.split(' ').find(|it| *it == name)?, owner, arguments })
            })
        })
    }

    /// Whether it makes a number of its type without being given one.
    pub fn is_constructor(&self) -> bool {
        self.arguments.is_empty() || self.owner == "FromPrimitive"
    }

    /// A call that device code can make wherever the host can.
    pub fn by_path(&self) -> String {
        let Self { name, owner, arguments } = self;
        let module = match *owner {
            "Real" => "real::",
            "FloatCore" => "float::",
            _ => "",
        };
        format!("`num_traits::{module}{owner}::{name}({arguments})`")
    }
}
