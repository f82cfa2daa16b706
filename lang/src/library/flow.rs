//! `ControlFlow`.

use std::ops::ControlFlow;

use falx_macros::device;

use super::option::Fallible;
use crate::types::{Adt, Composite, Variant, adts};

adts! {
    CONTROL_FLOW: [B, C] ControlFlow<B, C> = enum ControlFlow { Continue(0), Break(0) }
}

#[device(foreign)]
impl<B, C> Fallible for ControlFlow<B, C> {
    type Output = C;

    fn from_output(output: C) -> Self {
        ControlFlow::Continue(output)
    }

    fn branch(self) -> Result<C, Self> {
        match self {
            ControlFlow::Continue(output) => Ok(output),
            broken => Err(broken),
        }
    }
}

#[device(foreign = FlowMethods)]
impl<B, C> ControlFlow<B, C> {
    fn is_break(&self) -> bool {
        matches!(self, ControlFlow::Break(_))
    }

    fn is_continue(&self) -> bool {
        matches!(self, ControlFlow::Continue(_))
    }

    fn break_value(self) -> Option<B> {
        if let ControlFlow::Break(value) = self { Some(value) } else { None }
    }

    fn continue_value(self) -> Option<C> {
        if let ControlFlow::Continue(value) = self { Some(value) } else { None }
    }
}
