//! A plain component whose interface uses every WIT value type, and a resource.

#![cfg(target_arch = "wasm32")]

use exports::lab::every_type::values::{CounterBorrow, Everything, Figure, Guest, GuestCounter};

wit_bindgen::generate!({ path: "wit/every-type.wit" });

struct Values;

impl Guest for Values {
    type Counter = Self;

    fn mirror(value: Everything) -> Everything {
        value
    }

    fn divide(a: f64, b: Option<f64>) -> Result<f64, Figure> {
        b.map(|b| a / b).ok_or(Figure::Circle(a))
    }

    fn nothing() {}

    fn peek(_: CounterBorrow) -> u32 {
        0
    }
}

impl GuestCounter for Values {
    fn new() -> Self {
        Self
    }
}

export!(Values);
