use troop::tool::{Tool, ToolContext, ToolError, ToolOutput, async_trait};
use troop::{Builder, Options, Settings};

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
        .add_tool(Stock)
        .section("Shop", "You mind a fruit shop. Answer in one line.")
        .start();
    println!("{}", session.ask("How many pears are left?").await?);
    session.close().await
}
