//! Works out a reply's cost from a profile's prices, where the API gives none.

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::{DeltaSink, Prices, Provider, ProviderError, Request};
use crate::protocol::{ModelInfo, Reply, Usage};

pub struct Priced(pub Box<dyn Provider>, pub Prices);

#[async_trait]
impl Provider for Priced {
    fn model(&self) -> &ModelInfo {
        self.0.model()
    }

    async fn reply(
        &mut self,
        request: Request<'_>,
        sink: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        let mut reply = self.0.reply(request, sink).await?;
        let Usage { input_tokens, output_tokens, cached_tokens, cost } = &mut reply.usage;
        let Prices { input, output, cached } = self.1;
        let per_million = input_tokens.saturating_sub(*cached_tokens) as f64 * input
            + *cached_tokens as f64 * cached.unwrap_or(input)
            + *output_tokens as f64 * output;
        cost.get_or_insert(per_million / 1e6);
        Ok(reply)
    }

    fn encode(&mut self, request: Request<'_>) -> Result<Vec<u8>, ProviderError> {
        self.0.encode(request)
    }

    fn warm_up(&mut self, request: Request<'_>) -> Option<BoxFuture<'static, ()>> {
        self.0.warm_up(request)
    }
}
