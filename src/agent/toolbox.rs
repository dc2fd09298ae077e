//! The table of an agent's tools, and finding the one that a call means.

use std::sync::{LazyLock, OnceLock};

use serde_json::{Value, json};

use super::tool::PreparedCall;
use super::{AnyTool, schema};
use crate::protocol::text::one_line;
use crate::protocol::{Arguments, ToolSpec, USE_TOOL, near_miss};

static USE_TOOL_PARAMETERS: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["name"],
    })
});

struct Entry {
    tool: Box<dyn AnyTool>,
    spec: OnceLock<ToolSpec>,
}

impl Entry {
    fn spec(&self) -> &ToolSpec {
        self.spec.get_or_init(|| self.tool.spec())
    }
}

pub struct Toolbox(Vec<Entry>);

pub(super) struct ResolvedCall<'a> {
    pub name: String,
    pub tool: &'a dyn AnyTool,
    pub arguments: Arguments,
    pub prepared: PreparedCall<'a>,
}

impl Toolbox {
    pub fn new(tools: impl IntoIterator<Item = Box<dyn AnyTool>>) -> Self {
        Self(tools.into_iter().map(|tool| Entry { tool, spec: OnceLock::new() }).collect())
    }

    /// Every tool, and whether the model always sees it.
    pub fn all(&self) -> impl Iterator<Item = (&ToolSpec, bool)> {
        self.0.iter().map(|entry| (entry.spec(), entry.tool.brief().is_none()))
    }

    /// The tools that go in the prompt: the core ones, `direct`, and `use_tool` with a list of the rest.
    pub fn offered(&self, direct: &[String]) -> Vec<ToolSpec> {
        let mut specs = Vec::new();
        let mut others = Vec::new();
        for entry in &self.0 {
            match entry
                .tool
                .brief()
                .filter(|_| !direct.iter().any(|name| name == entry.tool.name()))
            {
                None => specs.push(entry.spec().clone()),
                Some("") => others.push(entry.tool.name().to_owned()),
                Some(brief) => others.push(format!("{} ({brief})", entry.tool.name())),
            }
        }
        if others.is_empty() {
            return specs;
        }
        specs.push(ToolSpec {
            name: USE_TOOL.into(),
            description: format!(
                "Call another tool; wrong arguments get its schema back. Tools: {}",
                others.join(", ")
            ),
            parameters: USE_TOOL_PARAMETERS.clone(),
        });
        specs
    }

    /// The error tells the model the right form.
    pub(super) fn resolve(&self, name: &str, given: Arguments) -> Result<ResolvedCall<'_>, String> {
        for Entry { tool, .. } in &self.0 {
            if let Some(prepared) = tool.prepare_member(name, &given) {
                let name = one_line(name, 100);
                return Ok(ResolvedCall { name, tool: &**tool, arguments: given, prepared });
            }
        }
        let names = self.0.iter().map(|entry| entry.tool.name());
        let meant = near_miss::tool_name(name, names.clone().chain([USE_TOOL]));
        if meant == Some(USE_TOOL) {
            let (name, arguments) = unwrap_use_tool(given)?;
            return self.resolve(&name, arguments);
        }
        let Some(entry) = self.0.iter().find(|entry| Some(entry.tool.name()) == meant) else {
            let known = names.collect::<Vec<_>>().join(", ");
            return Err(format!("There is no tool `{}`. Tools: {known}.", one_line(name, 60)));
        };
        let spec = entry.spec();
        let explain = |problem: String| {
            let problem = one_line(&problem, 200);
            match entry.tool.brief() {
                None => format!("Not run: {problem}. The form is {}", schema::signature(spec)),
                Some(_) => format!(
                    "Not run: {problem}.\n{}: {}\nSchema: {}",
                    spec.name, spec.description, spec.parameters
                ),
            }
        };
        let arguments = near_miss::fit(given, &spec.parameters).map_err(explain)?;
        let prepared = entry.tool.prepare(arguments.clone()).map_err(explain)?;
        Ok(ResolvedCall { name: spec.name.clone(), tool: &*entry.tool, arguments, prepared })
    }
}

/// Arguments written beside `name` are taken as the named tool's own.
fn unwrap_use_tool(given: Arguments) -> Result<(String, Arguments), String> {
    let mut outer = near_miss::fit(given.clone(), &USE_TOOL_PARAMETERS).unwrap_or(given);
    match (outer.shift_remove("name"), outer.shift_remove("arguments")) {
        (Some(Value::String(name)), None) => Ok((name, outer)),
        (Some(Value::String(name)), Some(Value::Object(inner))) => {
            outer.extend(inner);
            Ok((name, outer))
        }
        _ => Err("Not run. The form is use_tool{name: string, arguments?: object}".into()),
    }
}
