//! The methods that read bytes as ASCII.

use falx_macros::device;

macro_rules! classes {
    ($($class:ident: $members:pat,)*) => {
        #[device(foreign = AsciiMethods)]
        impl u8 {
            $(fn $class(&self) -> bool { matches!(*self, $members) })*

            fn to_ascii_uppercase(&self) -> u8 {
                *self ^ (self.is_ascii_lowercase() as u8) << 5
            }

            fn to_ascii_lowercase(&self) -> u8 {
                *self ^ (self.is_ascii_uppercase() as u8) << 5
            }

            fn make_ascii_uppercase(&mut self) {
                *self = self.to_ascii_uppercase();
            }

            fn make_ascii_lowercase(&mut self) {
                *self = self.to_ascii_lowercase();
            }

            fn eq_ignore_ascii_case(&self, other: &u8) -> bool {
                self.to_ascii_lowercase() == other.to_ascii_lowercase()
            }
        }
    };
}
classes! {
    is_ascii: 0..=127,
    is_ascii_alphabetic: b'A'..=b'Z' | b'a'..=b'z',
    is_ascii_alphanumeric: b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z',
    is_ascii_control: 0..=31 | 127,
    is_ascii_digit: b'0'..=b'9',
    is_ascii_graphic: b'!'..=b'~',
    is_ascii_hexdigit: b'0'..=b'9' | b'A'..=b'F' | b'a'..=b'f',
    is_ascii_lowercase: b'a'..=b'z',
    is_ascii_punctuation: b'!'..=b'/' | b':'..=b'@' | b'['..=b'`' | b'{'..=b'~',
    is_ascii_uppercase: b'A'..=b'Z',
    is_ascii_whitespace: b'\t' | b'\n' | 12 | b'\r' | b' ',
}

#[device(foreign = AsciiSliceMethods)]
impl [u8] {
    fn is_ascii(&self) -> bool {
        self.iter().all(|byte| byte.is_ascii())
    }

    fn eq_ignore_ascii_case(&self, other: &[u8]) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(a, b)| a.eq_ignore_ascii_case(b))
    }

    fn make_ascii_uppercase(&mut self) {
        self.iter_mut().for_each(|byte| byte.make_ascii_uppercase());
    }

    fn make_ascii_lowercase(&mut self) {
        self.iter_mut().for_each(|byte| byte.make_ascii_lowercase());
    }

    fn trim_ascii_start(&self) -> &[u8] {
        self.get_unchecked(self.iter().take_while(|byte| byte.is_ascii_whitespace()).count()..)
    }

    fn trim_ascii_end(&self) -> &[u8] {
        self.get_unchecked(..self.len() - self.iter().rev().take_while(|byte| byte.is_ascii_whitespace()).count())
    }

    fn trim_ascii(&self) -> &[u8] {
        self.trim_ascii_start().trim_ascii_end()
    }
}
