//! Waits for an answer under whatever `schema` its caller gives, and returns that answer.

wit_bindgen::generate!({ world: "plugin", path: "../../wit" });

use exports::witfold::tool::provider::{Guest, Manifest, Output};
use serde_json::{Value, json};
use witfold::tool::host;
use witfold::tool::types::{Reply, Tool};

struct Plugin;
export!(Plugin);

impl Guest for Plugin {
    fn describe() -> Manifest {
        let tools = ["question", "suspension"].map(|name| Tool {
            name: name.into(),
            description: format!("Waits with a {name}."),
            input_schema: json!({"type": "object", "required": ["schema"]}).to_string(),
            output_schema: None,
            options: json!({"suspends": true}).to_string(),
        });
        Manifest { tools: tools.into(), requests: "{}".into() }
    }

    fn call(tool: String, input: String) -> Result<Output, String> {
        let schema = serde_json::from_str::<Value>(&input).unwrap()["schema"].to_string();
        let value = match &*tool {
            "suspension" => host::suspend("Well?", "null", Some(&schema)),
            _ => match host::ask("Well?", &schema) {
                Reply::Accepted(answer) => answer,
                Reply::Declined(_) => return Err("declined".into()),
            },
        };
        Ok(Output { value, model_view: None, content: vec![] })
    }
}
