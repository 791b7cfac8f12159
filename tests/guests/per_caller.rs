//! Computes its tools from the request context.

use witfold_sdk::{Context, DynamicTool, Result, Value, dynamic_tools, ensure, http, json, tool};

/// Is there for everyone.
#[tool]
fn always() -> Result<bool> {
    Ok(true)
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Service {
    base: String,
}

#[dynamic_tools(context_keys = ["tables"], context = Service, http = ["*"])]
fn tools(cx: Context) -> Result<Vec<DynamicTool>> {
    let tables: Vec<String> = serde_json::from_value(cx.get("tables").cloned().unwrap_or(json!([])))?;
    ensure!(!tables.contains(&"broken".into()), "that table is broken");
    let read = |table: String| {
        let name = format!("read_{table}");
        DynamicTool::new(name, format!("Reads {table}."), move |_: Value, cx| {
            let Service { base } = cx.request()?;
            Ok(http::get(&base).segment(&table).send()?.text())
        })
        .input_schema(json!({"type": "object"}))
    };
    let drop_one = DynamicTool::new("drop", "Drops a table.", |input: Value, _| Ok(input))
        .input_schema(json!({"type": "object", "properties": {"table": {"enum": tables}}, "required": ["table"]}))
        .with(|tool| tool.approval());
    Ok(tables.iter().cloned().map(read).chain((!tables.is_empty()).then_some(drop_one)).collect())
}
