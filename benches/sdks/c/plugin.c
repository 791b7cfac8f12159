#include <witfold.h>

WITFOLD_TOOL(echo,
    .description = "Returns its argument.",
    .input_schema = WITFOLD_JSON({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}))
{
    return witfold_quote(witfold_string(witfold_get(input, "text")));
}
