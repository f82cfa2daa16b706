//! Slices, and chains of iterator adapters with their consumers.

use crate::generator::{Generator, Rule};
use crate::types::{ELEMENTS, I32, Type, U8, USIZE};

pub const RULES: &[Rule] = &[
    // The closure makes each a new instance. rustc would reuse one from a crate that checks for overflow.
    ("sum", 2, |g, ty| ty.int().map(|_| format!("{}.map(|x| x).sum::<{ty}>()", g.chain(ty)))),
    ("product", 1, |g, ty| ty.int().map(|_| format!("{}.map(|x| x).product::<{ty}>()", g.chain(ty)))),
    ("fold", 2, |g, ty| {
        let item = g.integer_type();
        let chain = g.chain(item);
        let start = g.pure(|g| g.expr(ty));
        g.enter_closure();
        let total = g.bind(ty, false);
        let next = g.bind(item, false);
        Some(format!("{chain}.fold({start}, |{total}, {next}| {})", g.expr(ty)))
    }),
    ("min and max", 10, |g, ty| {
        let Type::Option(of) = ty else { return None };
        Some(format!("{}.{}()", g.chain(Type::Int(of)), g.pick(&["min", "max"])))
    }),
    ("count", 1, |g, ty| ty.int().map(|_| format!("({}.count() as {ty})", g.chain(I32)))),
    ("any and all", 5, |g, ty| {
        (ty == Type::Bool).then(|| format!("{}.{}({})", g.chain(U8), g.pick(&["any", "all"]), g.closure(U8, ty)))
    }),
    ("position", 1, |g, ty| {
        ty.int().map(|_| format!("({}.position({}).unwrap_or(9) as {ty})", g.chain(I32), g.closure(I32, Type::Bool)))
    }),
];

pub const ADAPTERS: &[&str] = &[
    "range",
    "iter and copied",
    "array into_iter",
    "chunks",
    "windows",
    "loop over a view",
    "rev",
    "step_by",
    "enumerate",
    "zip",
    "map",
    "filter",
    "take",
    "skip",
    "sub-slice",
    "slice chosen at run time",
];

struct Chain {
    text: String,
    item: Type,
    /// Whether it knows its length, without which most adapters cannot be reversed.
    exact: bool,
}

impl Generator {
    /// An iterator over `item`. It may borrow what is in scope, and leaves that marked.
    pub fn chain(&mut self, item: Type) -> String {
        self.pure(|g| {
            let mut chain = g.source();
            for _ in 0..g.below(4) {
                chain = g.adapt(chain);
            }
            if chain.item == item { chain.text } else { format!("{}.map(|x| x as {item})", chain.text) }
        })
    }

    fn slice(&mut self) -> (String, Type) {
        let array = self.place(false, |found| found == Type::Array("i32"));
        let whole = match array {
            Some(array) => {
                self.count("slice chosen at run time");
                self.borrow(&array, false);
                format!("(if {} {{ &{}[..] }} else {{ table }})", self.leaf(Type::Bool), array.name)
            }
            None if self.one_in(4) => {
                self.count("slice chosen at run time");
                format!("(if {} {{ &STEPS[..] }} else {{ table }})", self.leaf(Type::Bool))
            }
            None => "table".to_owned(),
        };
        if self.one_in(2) {
            return (whole, I32);
        }
        self.count("sub-slice");
        let at = self.index(4);
        (format!("{whole}[{}]", self.pick(&[format!("{at}.."), format!("..={at}"), format!("{at}..3")])), I32)
    }

    fn source(&mut self) -> Chain {
        let (name, text, item) = match self.below(9) {
            0..3 => {
                let item = self.pick(&[U8, Type::Int("i8"), Type::Int("i16")]);
                let start = self.leaf(item);
                let end = self.leaf(item);
                ("range", format!("({start} % 3{}{end} % 7)", self.pick(&["..", "..="])), item)
            }
            3..5 => {
                let (slice, item) = self.slice();
                ("iter and copied", format!("{slice}.iter().copied()"), item)
            }
            5 => {
                let of = self.pick(&ELEMENTS);
                ("array into_iter", format!("{}.into_iter()", self.expr(Type::Array(of))), Type::Int(of))
            }
            6 => {
                let (text, item) = self.along_view();
                ("loop over a view", text, item)
            }
            _ => {
                let (slice, item) = self.slice();
                let name = self.pick(&["chunks", "windows"]);
                (name, format!("{slice}.{name}({} + 1).map(|s| s[0] * 3 - s[s.len() - 1])", self.index(3)), item)
            }
        };
        self.count(name);
        Chain { text, item, exact: true }
    }

    fn adapt(&mut self, Chain { text, mut item, mut exact }: Chain) -> Chain {
        let name = self.pick(&["rev", "step_by", "enumerate", "zip", "map", "filter", "take", "skip"]);
        let call = match name {
            "rev" if !exact => return Chain { text, item, exact },
            "rev" => "rev()".to_owned(),
            "step_by" => format!("step_by({} + 1)", self.index(3)),
            "enumerate" => format!("enumerate().map(|(at, x)| x ^ (at * 5) as {item})"),
            "zip" => {
                let other = self.source();
                format!("zip({}).map(|(x, y)| x * 7 - y as {item})", other.text)
            }
            "map" => {
                let from = std::mem::replace(&mut item, self.integer_type());
                format!("map({})", self.closure(from, item))
            }
            "filter" => {
                exact = false;
                self.nested(|g| {
                    g.enter_closure();
                    format!("filter(move |&{}| {})", g.bind(item, false), g.expr(Type::Bool))
                })
            }
            _ => format!("{name}({} % 5)", self.leaf(USIZE)),
        };
        self.count(name);
        Chain { text: format!("{text}.{call}"), item, exact }
    }
}
