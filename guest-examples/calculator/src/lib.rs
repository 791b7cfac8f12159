//! The smallest plugin: it needs no grant.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witfold_sdk::{Result, bail, ensure, tool};

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Deserialize, JsonSchema)]
struct Calculation {
    operation: Operation,
    /// The left operand.
    a: f64,
    /// The right operand.
    b: f64,
}

#[derive(Serialize, JsonSchema)]
struct Answer {
    result: f64,
    operation: Operation,
}

/// Add, subtract, multiply or divide two numbers.
#[tool(title = "Calculator", read_only, open_world = false)]
fn calculate(Calculation { operation, a, b }: Calculation) -> Result<Answer> {
    let result = match operation {
        Operation::Add => a + b,
        Operation::Subtract => a - b,
        Operation::Multiply => a * b,
        Operation::Divide if b == 0.0 => bail!("cannot divide by zero"),
        Operation::Divide => a / b,
    };
    ensure!(result.is_finite(), "the result is too large");
    Ok(Answer { result, operation })
}
