//! `char` and `str`. A `char` is a struct of its code, so that a message can tell it from a number. A string is known
//! when the kernel is lowered.

use std::slice::Iter;
use std::str::{Bytes, Chars};

use falx_ir::Scalar;
use falx_macros::device;

use super::cmp::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
use super::{End, disguise};
use crate::lower::{Flow, Lowering, Place, Static, Value};
use crate::types::{Adt, Composite, Kind, Literal, Numeric, Type, Variant, adts, device_type};

adts! {
    CHAR: [] char = struct char { char(0) }
}

device_type! {
    [] char, borrows: false, Kind::Record(Some(CHAR), vec![(0, Type::scalar(Scalar::U32))]),
    |letter, sink| u32::from(*letter).flatten(sink), blank: u32::blank(sink),
}

impl Literal for char {
    const TYPE: Numeric = Numeric::Char;
}

impl DevicePartialEq for char {
    const BUILT_IN: bool = true;
}

impl DevicePartialOrd for char {
    const BUILT_IN_ORDER: bool = true;
}

impl DeviceOrd for char {}

#[device(foreign)]
impl Default for char {
    fn default() -> Self {
        '\0'
    }
}

#[device(foreign)]
impl From<u8> for char {
    fn from(byte: u8) -> Self {
        byte as char
    }
}

macro_rules! codes {
    ($($ty:ident)*) => {$(
        #[device(foreign)]
        impl From<char> for $ty {
            fn from(letter: char) -> Self {
                letter as $ty
            }
        }
    )*};
}
codes!(u32 u64 u128);

#[device(foreign)]
impl PartialEq for str {
    fn eq(&self, other: &Self) -> bool {
        native!(|cx, args| cx.same_text(&args[0], &args[1]).map(Value::Scalar), self, other)
    }
}

#[device(foreign = CharMethods)]
impl char {
    fn from_u32_unchecked(code: u32) -> char {
        native!(|cx, args| cx.convert(Numeric::Char, &args[0]), code)
    }

    fn from_u32(code: u32) -> Option<char> {
        // SAFETY: these are the codes of Unicode's scalar values.
        matches!(code, 0..0xD800 | 0xE000..0x11_0000).then(|| unsafe { char::from_u32_unchecked(code) })
    }

    fn from_digit(digit: u32, radix: u32) -> Option<char> {
        assert!(radix <= 36, "from_digit: radix is too high (maximum 36)");
        (digit < radix).then(|| if digit < 10 { b'0' + digit as u8 } else { b'a' - 10 + digit as u8 } as char)
    }

    fn to_digit(self, radix: u32) -> Option<u32> {
        assert!(matches!(radix, 2..=36), "to_digit: invalid radix -- radix must be in the range 2 to 36 inclusive");
        let digit = match self.to_ascii_lowercase() {
            digit @ '0'..='9' => digit as u32 - '0' as u32,
            letter @ 'a'..='z' => letter as u32 - 'a' as u32 + 10,
            _ => u32::MAX,
        };
        (digit < radix).then_some(digit)
    }

    fn is_digit(self, radix: u32) -> bool {
        self.to_digit(radix).is_some()
    }

    fn len_utf8(self) -> usize {
        let code = self as u32;
        1 + (code >= 0x80) as usize + (code >= 0x800) as usize + (code >= 0x1_0000) as usize
    }

    fn len_utf16(self) -> usize {
        1 + (self as u32 >= 0x1_0000) as usize
    }

    fn is_whitespace(self) -> bool {
        matches!(self, ' ' | '\t'..='\r' | '\u{85}' | '\u{A0}' | '\u{1680}' | '\u{2000}'..='\u{200A}')
            || matches!(self, '\u{2028}' | '\u{2029}' | '\u{202F}' | '\u{205F}' | '\u{3000}')
    }

    fn is_control(self) -> bool {
        matches!(self, '\0'..='\x1F' | '\x7F'..='\u{9F}')
    }

    fn is_ascii(&self) -> bool {
        *self <= '\x7F'
    }

    fn is_ascii_digit(&self) -> bool {
        matches!(*self, '0'..='9')
    }

    fn is_ascii_hexdigit(&self) -> bool {
        matches!(*self, '0'..='9' | 'A'..='F' | 'a'..='f')
    }

    fn is_ascii_uppercase(&self) -> bool {
        matches!(*self, 'A'..='Z')
    }

    fn is_ascii_lowercase(&self) -> bool {
        matches!(*self, 'a'..='z')
    }

    fn is_ascii_alphabetic(&self) -> bool {
        self.is_ascii_uppercase() | self.is_ascii_lowercase()
    }

    fn is_ascii_alphanumeric(&self) -> bool {
        self.is_ascii_alphabetic() | self.is_ascii_digit()
    }

    fn is_ascii_graphic(&self) -> bool {
        matches!(*self, '!'..='~')
    }

    fn is_ascii_punctuation(&self) -> bool {
        self.is_ascii_graphic() & !self.is_ascii_alphanumeric()
    }

    fn is_ascii_whitespace(&self) -> bool {
        matches!(*self, ' ' | '\t' | '\n' | '\x0C' | '\r')
    }

    fn is_ascii_control(&self) -> bool {
        self.is_ascii() & self.is_control()
    }

    fn to_ascii_uppercase(&self) -> char {
        if self.is_ascii_lowercase() { (*self as u8 ^ CASE_BIT) as char } else { *self }
    }

    fn to_ascii_lowercase(&self) -> char {
        if self.is_ascii_uppercase() { (*self as u8 ^ CASE_BIT) as char } else { *self }
    }

    fn eq_ignore_ascii_case(&self, other: &char) -> bool {
        self.to_ascii_lowercase() == other.to_ascii_lowercase()
    }
}

/// The bit in which the two cases of an ASCII letter differ.
const CASE_BIT: u8 = 0x20;

pub(crate) const UNKNOWN_TEXT: &str =
    "device code can only compare a string that is chosen at run time; use `==`, a `match`, or an enum";

/// A slice of what `codes` makes of a string.
fn decoded<T: Into<falx_ir::Const>>(cx: &mut Lowering, text: &Value, codes: fn(&str) -> Vec<T>) -> Flow<Value> {
    let Value::Static(Static::Text(text)) = cx.behind(text)? else { return cx.error(UNKNOWN_TEXT) };
    let elements = codes(&text).into_iter().map(|code| cx.b.constant(code).into());
    Ok(Value::reference(Place::Fixed(Value::Array(elements.collect()))))
}

#[device(foreign = StrMethods)]
impl str {
    fn as_bytes(&self) -> &[u8] {
        native!(|cx, args| decoded(cx, &args[0], |text| text.bytes().collect()), self)
    }

    fn len(&self) -> usize {
        self.as_bytes().len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn bytes(&self) -> Bytes<'_> {
        disguise(self.as_bytes().iter())
    }

    fn chars(&self) -> Chars<'_> {
        let codes: &[u32] =
            native!(|cx, args| decoded(cx, &args[0], |text| text.chars().map(u32::from).collect()), self);
        disguise(codes.iter())
    }
}

/// Each is an iterator over a slice of codes.
macro_rules! iterators {
    ($($iterator:ident: $code:ty => $item:ty;)*) => {$(
        #[device(foreign)]
        impl Iterator for $iterator<'_> {
            fn pull(&mut self, end: End) -> $item {
                let codes: &mut Iter<'_, $code> = disguise(self);
                native!(|cx, args| cx.convert(<$item>::TYPE, &args[0]), *codes.pull(end))
            }
        }

        #[device(foreign)]
        impl DoubleEndedIterator for $iterator<'_> {
            fn pull_back(&mut self, end: End) -> $item {
                let codes: &mut Iter<'_, $code> = disguise(self);
                native!(|cx, args| cx.convert(<$item>::TYPE, &args[0]), *codes.pull_back(end))
            }
        }
    )*};
}
iterators! {
    Bytes: u8 => u8;
    Chars: u32 => char;
}

#[device(foreign)]
impl ExactSizeIterator for Bytes<'_> {
    fn len(&self) -> usize {
        disguise::<_, &Iter<'_, u8>>(self).len()
    }
}
