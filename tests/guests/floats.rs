//! Shows the bits of NaNs that it makes.

use std::hint::black_box;
use witfold_sdk::{Context, Result, Value, tool};

/// Suspends with the bits of some NaNs, and then returns them.
#[tool(suspends)]
fn nans(cx: Context) -> Result<Vec<String>> {
    let bits = bits_of_nans();
    let _: Value = cx.suspend("Go on?", &bits)?;
    Ok(bits)
}

/// Returns them at once.
#[tool]
fn at_once() -> Result<Vec<String>> {
    Ok(bits_of_nans())
}

fn bits_of_nans() -> Vec<String> {
    let with_payload = black_box(f64::from_bits(0xfff8_0000_0000_1234));
    vec![
        format!("{:x}", (black_box(0f64) / black_box(0f64)).to_bits()),
        format!("{:x}", (with_payload + black_box(1.0)).to_bits()),
        format!("{:x}", black_box(-1f32).sqrt().to_bits()),
    ]
}
