//! Waits for a person in the middle of ordinary code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fs::OpenOptions;
use std::io::Write;
use witfold_sdk::{Context, Result, tool};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Expense {
    /// What was bought.
    item: String,
    /// What it cost.
    #[schemars(range(min = 0))]
    amount: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Decision {
    /// Whether to pay it.
    approved: bool,
    /// A word to whoever filed it.
    comment: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Receipt {
    approved: bool,
}

/// File an expense and wait for a manager's decision.
#[tool(suspend = Expense, resume = Decision, workspace = "write", destructive = false, open_world = false)]
fn submit(expense: Expense, cx: Context) -> Result<Receipt> {
    append(&format!("submitted {:?} {}", expense.item, expense.amount))?;
    let Decision { approved, comment } = cx.suspend("Approve this expense?", &expense)?;
    let comment = comment.map_or(String::new(), |comment| format!(" {comment:?}"));
    append(&format!("{} {:?}{comment}", if approved { "approved" } else { "rejected" }, expense.item))?;
    Ok(Receipt { approved })
}

fn append(line: &str) -> Result<()> {
    let mut log = OpenOptions::new().append(true).create(true).open("/workspace/expenses.log")?;
    Ok(log.write_all(format!("{line}\n").as_bytes())?)
}
