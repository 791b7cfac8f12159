//! Echo for ACT, which loads only components that export its own interface.

use act_sdk::prelude::*;

#[act_component]
mod component {
    use super::*;

    #[act_tool(description = "Returns its argument.", read_only)]
    fn echo(text: String) -> ActResult<String> {
        Ok(text)
    }
}
