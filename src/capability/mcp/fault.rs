//! What went wrong with a server, sorted by what may be done about it.

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::{AuthError, DynamicTransportError};

use super::guard::Doubt;
use crate::provider::http::root_cause;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Fault {
    /// With the server's `WWW-Authenticate` header, if it sent one.
    #[error("it wants a sign-in")]
    SignIn(Option<String>),
    /// It would run files that the user has not approved.
    #[error("it waits for approval")]
    Unapproved(Doubt),
    /// The server's own answer.
    #[error("{0}")]
    Declined(String),
    /// The request surely did not arrive.
    #[error("{0}")]
    Unsent(String),
    /// The request may have been carried out.
    #[error("{0}")]
    Lost(String),
}

impl Fault {
    pub fn closed() -> Self {
        Self::Lost("the connection closed".into())
    }

    pub fn unsent(error: impl Into<anyhow::Error>) -> Self {
        Self::Unsent(format!("{:#}", error.into()))
    }

    fn too_large(limit: usize) -> Self {
        Self::Lost(format!("its answer has more than {} MiB", limit >> 20))
    }

    fn of_transport(error: &DynamicTransportError) -> Self {
        use super::transport::Error as Http;

        match error.error.downcast_ref::<Http>() {
            None | Some(Http::Io(_)) => Self::closed(),
            Some(Http::HttpStatus(it)) if it.status == 429 => {
                Self::Unsent("it is limiting requests".into())
            }
            Some(Http::ResponseBodyTooLarge { max_size }) => Self::too_large(*max_size),
            Some(Http::AuthRequired(it)) => Self::SignIn(Some(it.www_authenticate_header.clone())),
            Some(Http::InsufficientScope(it)) => {
                Self::SignIn(Some(it.www_authenticate_header.clone()))
            }
            Some(Http::Auth(AuthError::AuthorizationRequired)) => Self::SignIn(None),
            Some(Http::UnexpectedServerResponse(text)) => match &**text {
                text if text.starts_with("HTTP 401") => Self::SignIn(None),
                text if text.starts_with("HTTP 4") => Self::Declined(text.into()),
                text => Self::Lost(text.into()),
            },
            Some(Http::Client(error)) if error.is_connect() => {
                Self::Unsent(format!("cannot connect: {}", root_cause(error)))
            }
            Some(Http::Client(error)) => Self::Lost(root_cause(error)),
            Some(other) => Self::Lost(other.to_string()),
        }
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Declined(error.message.into()),
            ServiceError::TransportSend(error) => Self::of_transport(&error),
            ServiceError::TransportClosed => Self::closed(),
            ServiceError::ResponseTooLarge { max_line_length } => Self::too_large(max_line_length),
            other => Self::Lost(other.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::JsonRpcError(error) => Self::Declined(error.message.into()),
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(&error),
            ClientInitializeError::ConnectionClosed(_) => Self::closed(),
            other => Self::Lost(other.to_string()),
        }
    }
}
