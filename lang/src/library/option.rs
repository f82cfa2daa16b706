//! The methods of `Option`, `Result` and `bool`.

use std::mem::replace;

use falx_macros::device;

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

    fn get_or_insert(&mut self, value: T) -> &mut T {
        if self.is_none() {
            *self = Some(value);
        }
        self.as_mut().unwrap()
    }
}

#[device(foreign = OptionOfReferenceMethods)]
impl<T> Option<&T> {
    fn copied(self) -> Option<T>
    where
        T: Copy,
    {
        Some(*self?)
    }

    fn cloned(self) -> Option<T>
    where
        T: Clone,
    {
        Some(T::clone(self?))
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
