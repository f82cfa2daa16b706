//! Messages of faults and prints. The device records the operands, and the host formats them.

use std::fmt::{self, Write};
use std::sync::Arc;

use crate::races::Finding;
use crate::{Const, Location, Scalar, Value};

/// A Rust format string and its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    template: Arc<str>,
    /// The values that the placeholders refer to.
    pub operands: Vec<Value>,
    /// Makes the text in place of the template, for a check of shadow memory.
    finding: Option<Finding>,
    /// Whether printing it writes to standard error.
    pub is_error: bool,
    /// The id of the item that a check is made for, where a thread runs items of any id. Otherwise it is empty.
    pub(crate) item: Vec<Value>,
}

/// A format string that falx cannot apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageError {
    template: String,
}

impl std::fmt::Display for MessageError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cure = "use `{}` or `{0}` for each operand, with a literal width and precision";
        write!(f, "cannot format {:?}: {cure}", self.template)
    }
}

impl std::error::Error for MessageError {}

impl Message {
    /// The most operands that the message of a check can have.
    pub const MAX_FAULT_OPERANDS: usize = 8;

    /// Takes a format string whose placeholders are `{}` or `{0}`, each with an optional specification such as
    /// `:>+8.2e`. Names, `$` and `*` must have been resolved. The styles `c` and `c?` show a `u32` as a `char`.
    pub fn new(template: &str, operands: Vec<Value>) -> Result<Self, MessageError> {
        match expand(template, |position, _| (position < operands.len()).then(String::new)) {
            Some(_) => Ok(Self::plain(template, operands)),
            None => Err(MessageError { template: template.into() }),
        }
    }

    /// A message with no operands, in which braces are ordinary characters.
    pub fn text(text: &str) -> Self {
        Self::plain(&text.replace('{', "{{").replace('}', "}}"), Vec::new())
    }

    /// What Rust says of an index past the end of a slice.
    pub fn out_of_bounds(len: Value, index: Value) -> Self {
        Self::plain("index out of bounds: the len is {} but the index is {}", vec![len, index])
    }

    fn plain(template: &str, operands: Vec<Value>) -> Self {
        Self { template: template.into(), operands, finding: None, is_error: false, item: Vec::new() }
    }

    pub(crate) fn finding(finding: Finding, operands: Vec<Value>) -> Self {
        let plain = Self::plain(finding.summary(), operands);
        Self { finding: Some(finding), ..plain }
    }

    /// The text of a fault, and where it is, given the value of each operand and where the check is.
    pub(crate) fn fault(&self, operands: &[Const], check: Location) -> (String, Location) {
        let found = self.finding.as_ref().and_then(|finding| finding.describe(operands));
        found.unwrap_or_else(|| (self.format(operands), check))
    }

    /// The format string.
    pub fn template(&self) -> &str {
        &self.template
    }

    /// The text, given the value of each operand.
    pub fn format(&self, operands: &[Const]) -> String {
        expand(&self.template, |position, spec| operands.get(position).map(|&operand| spec.apply(operand)))
            .unwrap_or_else(|| self.template.to_string())
    }
}

/// Replaces each placeholder with what `fill` gives for its position. `None` if either finds a mistake.
fn expand(template: &str, mut fill: impl FnMut(usize, Spec) -> Option<String>) -> Option<String> {
    let mut text = String::new();
    let mut rest = template;
    let mut implicit = 0..;
    while let Some(at) = rest.find(['{', '}']) {
        text += &rest[..at];
        rest = &rest[at..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            text += &rest[..1];
            rest = &rest[2..];
            continue;
        }
        let (placeholder, after) = rest.strip_prefix('{')?.split_once('}')?;
        let (position, spec) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let position = if position.is_empty() { implicit.next()? } else { position.parse().ok()? };
        text += &fill(position, Spec::parse(spec)?)?;
        rest = after;
    }
    Some(text + rest)
}

/// Memory that nothing has written may hold any number in place of a `char`.
fn letter(code: Const) -> char {
    char::from_u32(code.bits() as u32).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// What follows the colon in a placeholder.
#[derive(Clone, Copy)]
struct Spec<'a> {
    fill: char,
    align: Option<char>,
    plus: bool,
    alternate: bool,
    zero: bool,
    width: usize,
    precision: Option<usize>,
    style: &'a str,
}

impl<'a> Spec<'a> {
    fn parse(mut rest: &'a str) -> Option<Self> {
        fn eat(rest: &mut &str, flag: char) -> bool {
            rest.strip_prefix(flag).map(|after| *rest = after).is_some()
        }
        fn number(rest: &mut &str) -> Option<usize> {
            let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
            *rest = after;
            digits.parse::<u16>().ok().map(usize::from)
        }
        let fill = match rest.chars().take(2).collect::<Vec<_>>()[..] {
            [fill, '<' | '^' | '>'] if eat(&mut rest, fill) => fill,
            _ => ' ',
        };
        let align = ['<', '^', '>'].into_iter().find(|&align| eat(&mut rest, align));
        let [plus, _, alternate, zero] = ['+', '-', '#', '0'].map(|flag| eat(&mut rest, flag));
        let width = number(&mut rest).unwrap_or(0);
        let precision = if eat(&mut rest, '.') { Some(number(&mut rest)?) } else { None };
        let known = matches!(rest, "" | "?" | "x" | "X" | "x?" | "X?" | "o" | "b" | "e" | "E" | "c" | "c?");
        known.then_some(Self { fill, align, plus, alternate, zero, width, precision, style: rest })
    }

    fn apply(self, operand: Const) -> String {
        // The `Debug` of a `char` ignores any width.
        if self.style == "c?" {
            return format!("{:?}", letter(operand));
        }
        let numeric = operand.ty() != Scalar::Bool && self.style != "c";
        let (prefix, digits) = self.digits(operand);
        let (sign, digits) = match digits.strip_prefix('-').filter(|_| numeric) {
            Some(magnitude) => ("-", magnitude),
            None => (if self.plus && numeric && digits != "NaN" { "+" } else { "" }, &*digits),
        };
        let padding = self.width.saturating_sub(sign.len() + prefix.len() + digits.chars().count());
        if self.zero && numeric {
            return format!("{sign}{prefix}{}{digits}", "0".repeat(padding));
        }
        let before = match self.align.unwrap_or(if numeric { '>' } else { '<' }) {
            '<' => 0,
            '^' => padding / 2,
            _ => padding,
        };
        let [before, after] = [before, padding - before].map(|count| self.fill.to_string().repeat(count));
        format!("{before}{sign}{prefix}{digits}{after}")
    }

    /// The prefix of the radix, and the digits with any minus sign.
    fn digits(self, operand: Const) -> (&'static str, String) {
        let prefix = |prefix| if self.alternate { prefix } else { "" };
        let bits = operand.bits();
        match (operand.ty(), self.style) {
            (Scalar::Bool, _) => ("", format!("{:.*}", self.precision.unwrap_or(5), operand.as_bool())),
            (_, "c") => ("", format!("{:.*}", self.precision.unwrap_or(1), letter(operand))),
            (Scalar::F32, _) => ("", self.decimal(operand.as_float() as f32)),
            (Scalar::F64, _) => ("", self.decimal(operand.as_float())),
            (_, "x" | "x?") => (prefix("0x"), format!("{bits:x}")),
            (_, "X" | "X?") => (prefix("0x"), format!("{bits:X}")),
            (_, "o") => (prefix("0o"), format!("{bits:o}")),
            (_, "b") => (prefix("0b"), format!("{bits:b}")),
            _ => ("", self.decimal(operand.as_int())),
        }
    }

    fn decimal(self, number: impl fmt::Display + fmt::Debug + fmt::LowerExp + fmt::UpperExp) -> String {
        let mut text = String::new();
        let written = match (self.style, self.precision) {
            ("e", None) => write!(text, "{number:e}"),
            ("e", Some(digits)) => write!(text, "{number:.digits$e}"),
            ("E", None) => write!(text, "{number:E}"),
            ("E", Some(digits)) => write!(text, "{number:.digits$E}"),
            ("", None) => write!(text, "{number}"),
            (_, None) => write!(text, "{number:?}"),
            (_, Some(digits)) => write!(text, "{number:.digits$}"),
        };
        written.map_or_else(|_| String::new(), |()| text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_read_as_they_do_on_the_host() {
        macro_rules! same {
            ($($template:literal $(, $operand:expr)*;)*) => {$({
                let operands = [$(Const::from($operand)),*];
                let message = Message::new($template, vec![Value(0); operands.len()]).unwrap();
                assert_eq!(message.format(&operands), format!($template $(, $operand)*));
            })*};
        }
        same! {
            "{{{}}} {1} {0:?}", -3i8, 7u64;
            "{} {:?} {:.2} {:+e} {:.1E}", 1.0f32, 1.0f32, 0.126f64, 1234.5f64, 0.05f32;
            "{:#06x} {:X} {:#b} {:o}", 255u32, -1i16, 5u8, 8i64;
            "{:5}|{:<5}|{:*^6}|{:>+5}|{:08.2}|{:6}|", 1u32, 2u32, 3u32, 4i32, -1.5f32, true;
            "{:+} {:+} {:?}", f32::NAN, f64::INFINITY, 1e30f32;
        }
    }

    #[test]
    fn a_malformed_template_is_refused() {
        for template in ["{", "}", "{name}", "{1}", "{} {}", "{:width$}", "{:.*}", "{:p}"] {
            assert!(Message::new(template, vec![Value(0)]).is_err(), "{template}");
        }
    }
}
