use troop::protocol::{Command, EventKind};
use troop::tool::{Tool, ToolContext, ToolError, ToolOutput, async_trait};
use troop::{Builder, Capability, Options, Settings};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Query {
    product: String,
}

#[derive(Clone)]
struct Stock;

#[async_trait]
impl Tool for Stock {
    type Args = Query;
    const NAME: &str = "stock";
    const DESCRIPTION: &str = "How many of a product the shop has.";

    async fn run(&self, query: Query, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::text(if query.product.contains("pear") { "12" } else { "0" }))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let mut session = Builder::new(Settings::load(Options::default())?)
        .capabilities([Capability::Files])
        .add_tool(Stock)
        .section("Shop", "You mind a fruit shop. Answer in one line.")
        .start();
    session.commands.send(Command::prompt("How many pears are left?"));
    while let Some(event) = session.events.next().await {
        match event.kind {
            EventKind::Text { text } => print!("{text}"),
            EventKind::TurnEnd { reason: Some(why), .. } => anyhow::bail!(why),
            EventKind::SessionEnd { error: Some(why), .. } => anyhow::bail!(why),
            EventKind::TurnEnd { .. } => session.commands.send(Command::Quit),
            _ => {}
        }
    }
    Ok(())
}
