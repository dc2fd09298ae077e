//! Both transports as one type, so that the library's service loop is compiled once.

use futures_util::future::Either::{Left, Right};
use futures_util::{FutureExt, TryFutureExt};
use rmcp::RoleClient;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport};
use tokio::process::{ChildStdin, ChildStdout};

pub type Http = StreamableHttpClientTransport<AuthClient<reqwest::Client>>;
/// A pipe's errors are its `Io`.
pub type Error = StreamableHttpError<reqwest::Error>;

pub enum Transport {
    Pipes(Box<AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>>),
    Http(Box<Http>),
}

impl rmcp::transport::Transport<RoleClient> for Transport {
    type Error = Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), Error>> + Send + 'static {
        match self {
            Self::Pipes(pipes) => pipes.send(message).map_err(Error::Io).boxed(),
            Self::Http(http) => http.send(message).boxed(),
        }
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<RoleClient>>> + Send {
        match self {
            Self::Pipes(pipes) => Left(pipes.receive()),
            Self::Http(http) => Right(http.receive()),
        }
    }

    async fn close(&mut self) -> Result<(), Error> {
        match self {
            Self::Pipes(pipes) => pipes.close().await.map_err(Error::Io),
            Self::Http(http) => http.close().await,
        }
    }
}
