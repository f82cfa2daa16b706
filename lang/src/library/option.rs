//! The methods of `Option`, `Result` and `bool`.

use std::mem::replace;
use std::{option, result};

use falx_macros::device;

use super::disguise;

/// An `Option`, a `Result` or a `ControlFlow`, as `try_fold` sees it.
#[device(foreign)]
#[diagnostic::on_unimplemented(
    message = "in device code, this takes an `Option`, a `Result` or a `ControlFlow`, not a `{Self}`"
)]
pub trait Fallible: Sized {
    type Output;

    fn from_output(output: Self::Output) -> Self;

    /// What to go on with, or else the failure.
    fn branch(self) -> Result<Self::Output, Self>;
}

#[device(foreign)]
impl<T> Fallible for Option<T> {
    type Output = T;

    fn from_output(output: T) -> Self {
        Some(output)
    }

    fn branch(self) -> Result<T, Self> {
        self.ok_or(None)
    }
}

#[device(foreign)]
impl<T, E> Fallible for Result<T, E> {
    type Output = T;

    fn from_output(output: T) -> Self {
        Ok(output)
    }

    fn branch(self) -> Result<T, Self> {
        self.map_err(|error| Err(error))
    }
}

#[device(foreign = OptionMethods)]
impl<T> Option<T> {
    fn is_some(&self) -> bool {
        matches!(self, Some(_))
    }

    fn is_none(&self) -> bool {
        matches!(self, None)
    }

    fn is_some_and(self, f: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, f)
    }

    fn is_none_or(self, f: impl FnOnce(T) -> bool) -> bool {
        self.map_or(true, f)
    }

    fn as_ref(&self) -> Option<&T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn as_mut(&mut self) -> Option<&mut T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn unwrap(self) -> T {
        if let Some(value) = self { value } else { panic!("called `Option::unwrap()` on a `None` value") }
    }

    fn expect(self, message: &str) -> T {
        if let Some(value) = self { value } else { panic!("{message}") }
    }

    fn unwrap_or(self, default: T) -> T {
        if let Some(value) = self { value } else { default }
    }

    fn unwrap_or_else<F: FnOnce() -> T>(self, f: F) -> T {
        if let Some(value) = self { value } else { f() }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        if let Some(value) = self { value } else { T::default() }
    }

    fn map<U, F: FnOnce(T) -> U>(self, f: F) -> Option<U> {
        Some(f(self?))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, f: F) -> U {
        if let Some(value) = self { f(value) } else { default }
    }

    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self, default: D, f: F) -> U {
        if let Some(value) = self { f(value) } else { default() }
    }

    fn ok_or<E>(self, error: E) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error) }
    }

    fn ok_or_else<E, F: FnOnce() -> E>(self, error: F) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error()) }
    }

    fn and<U>(self, other: Option<U>) -> Option<U> {
        if self.is_some() { other } else { None }
    }

    fn and_then<U, F: FnOnce(T) -> Option<U>>(self, f: F) -> Option<U> {
        f(self?)
    }

    fn filter<P: FnOnce(&T) -> bool>(self, predicate: P) -> Option<T> {
        let value = self?;
        if predicate(&value) { Some(value) } else { None }
    }

    fn or(self, other: Option<T>) -> Option<T> {
        if self.is_some() { self } else { other }
    }

    fn or_else<F: FnOnce() -> Option<T>>(self, f: F) -> Option<T> {
        if self.is_some() { self } else { f() }
    }

    fn xor(self, other: Option<T>) -> Option<T> {
        if self.is_some() && other.is_some() { None } else { self.or(other) }
    }

    fn zip<U>(self, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }

    fn take(&mut self) -> Option<T> {
        replace(self, None)
    }

    fn replace(&mut self, value: T) -> Option<T> {
        replace(self, Some(value))
    }

    fn take_if<P: FnOnce(&mut T) -> bool>(&mut self, predicate: P) -> Option<T> {
        if self.as_mut().is_some_and(predicate) { self.take() } else { None }
    }

    fn insert(&mut self, value: T) -> &mut T {
        *self = Some(value);
        self.as_mut().unwrap()
    }

    fn get_or_insert_with<F: FnOnce() -> T>(&mut self, make: F) -> &mut T {
        if self.is_none() {
            *self = Some(make());
        }
        self.as_mut().unwrap()
    }

    fn get_or_insert(&mut self, value: T) -> &mut T {
        self.get_or_insert_with(|| value)
    }

    fn get_or_insert_default(&mut self) -> &mut T
    where
        T: Default,
    {
        self.get_or_insert_with(T::default)
    }

    fn unwrap_unchecked(self) -> T {
        self.unwrap()
    }

    fn inspect<F: FnOnce(&T)>(self, look: F) -> Option<T> {
        self.as_ref().map(look);
        self
    }

    fn iter(&self) -> option::Iter<'_, T> {
        disguise(self.as_ref())
    }

    fn iter_mut(&mut self) -> option::IterMut<'_, T> {
        disguise(self.as_mut())
    }
}

macro_rules! of_references {
    ($($methods:ident [$($generics:tt)*] $ty:ty => $result:ty;)*) => {$(
        #[device(foreign = $methods)]
        impl<$($generics)*> $ty {
            fn copied(self) -> $result
            where
                T: Copy,
            {
                self.map(|value| *value)
            }

            fn cloned(self) -> $result
            where
                T: Clone,
            {
                self.map(|value| T::clone(value))
            }
        }
    )*};
}
of_references! {
    OptionOfReferenceMethods [T] Option<&T> => Option<T>;
    OptionOfMutableMethods [T] Option<&mut T> => Option<T>;
    ResultOfReferenceMethods [T, E] Result<&T, E> => Result<T, E>;
    ResultOfMutableMethods [T, E] Result<&mut T, E> => Result<T, E>;
}

#[device(foreign = OptionOfPairMethods)]
impl<T, U> Option<(T, U)> {
    fn unzip(self) -> (Option<T>, Option<U>) {
        if let Some((a, b)) = self { (Some(a), Some(b)) } else { (None, None) }
    }
}

#[device(foreign = OptionOfResultMethods)]
impl<T, E> Option<Result<T, E>> {
    fn transpose(self) -> Result<Option<T>, E> {
        if let Some(result) = self { Ok(Some(result?)) } else { Ok(None) }
    }
}

#[device(foreign = ResultOfOptionMethods)]
impl<T, E> Result<Option<T>, E> {
    fn transpose(self) -> Option<Result<T, E>> {
        match self {
            Ok(option) => Some(Ok(option?)),
            Err(error) => Some(Err(error)),
        }
    }
}

#[device(foreign = ResultOfResultMethods)]
impl<T, E> Result<Result<T, E>, E> {
    fn flatten(self) -> Result<T, E> {
        self?
    }
}

#[device(foreign = OptionOfOptionMethods)]
impl<T> Option<Option<T>> {
    fn flatten(self) -> Option<T> {
        self?
    }
}

#[device(foreign = ResultMethods)]
impl<T, E> Result<T, E> {
    fn is_ok(&self) -> bool {
        matches!(self, Ok(_))
    }

    fn is_err(&self) -> bool {
        matches!(self, Err(_))
    }

    fn is_ok_and(self, f: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, f)
    }

    fn is_err_and(self, f: impl FnOnce(E) -> bool) -> bool {
        self.err().is_some_and(f)
    }

    fn as_ref(&self) -> Result<&T, &E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }

    fn as_mut(&mut self) -> Result<&mut T, &mut E> {
        disguise(self.as_ref())
    }

    fn iter(&self) -> result::Iter<'_, T> {
        disguise(self.as_ref().ok())
    }

    fn iter_mut(&mut self) -> result::IterMut<'_, T> {
        disguise(self.iter())
    }

    fn inspect<F: FnOnce(&T)>(self, look: F) -> Result<T, E> {
        self.as_ref().map(look);
        self
    }

    fn inspect_err<F: FnOnce(&E)>(self, look: F) -> Result<T, E> {
        self.as_ref().map_err(look);
        self
    }

    fn expect_err(self, message: &str) -> E {
        match self {
            Ok(value) => panic!("{message}: {value:?}"),
            Err(error) => error,
        }
    }

    fn unwrap_err(self) -> E {
        self.expect_err("called `Result::unwrap_err()` on an `Ok` value")
    }

    fn unwrap_unchecked(self) -> T {
        self.ok().unwrap()
    }

    fn unwrap_err_unchecked(self) -> E {
        self.err().unwrap()
    }

    fn map_or_else<U, D: FnOnce(E) -> U, F: FnOnce(T) -> U>(self, default: D, f: F) -> U {
        self.map(f).unwrap_or_else(default)
    }

    fn and<U>(self, other: Result<U, E>) -> Result<U, E> {
        self.and_then(|_| other)
    }

    fn or<F>(self, other: Result<T, F>) -> Result<T, F> {
        self.or_else(|_| other)
    }

    fn ok(self) -> Option<T> {
        if let Ok(value) = self { Some(value) } else { None }
    }

    fn err(self) -> Option<E> {
        if let Err(error) = self { Some(error) } else { None }
    }

    fn unwrap(self) -> T {
        self.expect("called `Result::unwrap()` on an `Err` value")
    }

    fn expect(self, message: &str) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{message}: {error:?}"),
        }
    }

    fn unwrap_or(self, default: T) -> T {
        if let Ok(value) = self { value } else { default }
    }

    fn unwrap_or_else<F: FnOnce(E) -> T>(self, f: F) -> T {
        match self {
            Ok(value) => value,
            Err(error) => f(error),
        }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.ok().unwrap_or_default()
    }

    fn map<U, F: FnOnce(T) -> U>(self, f: F) -> Result<U, E> {
        Ok(f(self?))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, f: F) -> U {
        if let Ok(value) = self { f(value) } else { default }
    }

    fn map_err<F, O: FnOnce(E) -> F>(self, f: O) -> Result<T, F> {
        self.or_else(|error| Err(f(error)))
    }

    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self, f: F) -> Result<U, E> {
        f(self?)
    }

    fn or_else<F, O: FnOnce(E) -> Result<T, F>>(self, f: O) -> Result<T, F> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => f(error),
        }
    }
}

#[device(foreign = BoolMethods)]
impl bool {
    fn then<T, F: FnOnce() -> T>(self, f: F) -> Option<T> {
        if self { Some(f()) } else { None }
    }

    fn then_some<T>(self, value: T) -> Option<T> {
        if self { Some(value) } else { None }
    }
}
