//! Handing a mail to the user's server, and telling a failure from a receipt that was lost.

use std::time::Duration;

use lettre::address::Envelope;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use tokio::time::timeout;

use super::{Login, SendError, Server, Tls};
use crate::platform::blocking;
use crate::protocol::text::one_line;

const PATIENCE: Duration = Duration::from_secs(60);
const FAREWELL: Duration = Duration::from_secs(2);
const SLOWEST_BYTES_A_SECOND: usize = 20_000;
/// "Authentication required", "too weak", "failed" and "needs encryption".
const LOGIN_CODES: [u16; 4] = [530, 534, 535, 538];
const SILENCE: &str = "SMTP: the server does not answer";

pub async fn check(server: &Server, login: &Login) -> Result<(), SendError> {
    let _ = timeout(FAREWELL, enter(server, login).await?.abort()).await;
    Ok(())
}

pub async fn submit(
    server: &Server,
    login: &Login,
    envelope: &Envelope,
    mail: &[u8],
) -> Result<(), SendError> {
    let mut connection = enter(server, login).await?;
    let patience = PATIENCE + Duration::from_secs((mail.len() / SLOWEST_BYTES_A_SECOND) as u64);
    let outcome = timeout(patience, connection.send(envelope, mail)).await;
    let outcome = outcome.map_err(|_| SendError::Unsure(SILENCE.into()))?;
    let _ = timeout(FAREWELL, connection.abort()).await;
    outcome.map(drop).map_err(|error| match explain(&error, login) {
        SendError::Passing(text) if !error.is_transient() => SendError::Unsure(text),
        said => said,
    })
}

async fn enter(server: &Server, login: &Login) -> Result<AsyncSmtpConnection, SendError> {
    let (Server { host, port, tls }, name) = (server.clone(), ClientId::default());
    let work = async {
        // It reads the system's certificates.
        let trust = blocking(|| TlsParameters::new(host)).await?;
        let (place, at_once) = ((&*server.host, port), (tls == Tls::AtOnce).then(|| trust.clone()));
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(place, None, &name, at_once, None).await?;
        if tls == Tls::Upgrade || tls == Tls::IfOffered && connection.can_starttls() {
            connection.starttls(trust, &name).await?;
        }
        let credentials = Credentials::new(login.user.clone(), login.password.clone());
        connection.auth(DEFAULT_MECHANISMS, &credentials).await?;
        Ok(connection)
    };
    let outcome = timeout(PATIENCE, work).await.map_err(|_| SendError::Passing(SILENCE.into()))?;
    outcome.map_err(|error| explain(&error, login))
}

fn explain(error: &Error, login: &Login) -> SendError {
    let text = format!("SMTP: {}", one_line(&error.to_string(), 300));
    match error.status().map(u16::from) {
        Some(code) if LOGIN_CODES.contains(&code) => SendError::Setup(login.refusal("SMTP")),
        // Such as a server that offers no encryption, or no way to log in.
        _ if error.is_client() => SendError::Setup(text),
        _ if error.is_permanent() => SendError::Refused(text),
        _ => SendError::Passing(text),
    }
}
