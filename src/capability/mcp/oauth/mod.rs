//! Signing in to a remote server with OAuth. Only the user begins that, never a call.

mod callback;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest,
    AuthorizationSession, CredentialStore, OAuthClientConfig, OAuthHttpClient,
    OAuthHttpClientFuture, OAuthHttpRequest,
};
use tokio::time::timeout;

use self::callback::{Callback, parameter};
use self::tokens::Tokens;
use super::link::parse_address;
use super::{Place, Server};
use crate::capability::web;
use crate::platform::machine;
use crate::protocol::text::one_line;
use crate::protocol::{McpOauth, McpServer};
use crate::provider::http;

const PATIENCE: Duration = Duration::from_secs(600);
const METADATA_PATIENCE: Duration = Duration::from_secs(30);

/// For a server that nobody has signed in to. A real client would read the system's certificates.
struct Unused;

impl OAuthHttpClient for Unused {
    fn execute(&self, _: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async { Err(AuthError::AuthorizationRequired.into()) })
    }
}

/// Its client refuses the private addresses that a public server's metadata may name.
async fn real_manager(url: &Url) -> Result<AuthorizationManager, AuthError> {
    #[expect(deprecated, reason = "the other provider needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    AuthorizationManager::new(url.clone()).await
}

/// What adds the saved token to each request, and refreshes it.
pub(super) async fn manager(
    url: &Url,
    entry: &McpServer,
    place: &Place,
) -> anyhow::Result<AuthorizationManager> {
    let mut tokens = Tokens::of(url, place);
    let Some(saved) = tokens.saved().await.filter(|_| !has_own_key(entry)) else {
        let unused =
            AuthorizationManager::new_with_oauth_http_client(url.clone(), Arc::new(Unused));
        return Ok(unused.await?);
    };
    let mut manager = real_manager(url).await?;
    let metadata = discover(&manager, url, &tokens).await?;
    manager.set_metadata(metadata);
    tokens.client_secret.clone_from(&saved.client_secret);
    manager.set_credential_store(tokens);
    let mut client = OAuthClientConfig::new(saved.credentials.client_id, url.as_str());
    client.client_secret = saved.client_secret;
    manager.configure_client(client)?;
    Ok(manager)
}

/// Finds the sign-in service, which must not be one that takes codes and tokens in clear.
async fn discover(
    manager: &AuthorizationManager,
    url: &Url,
    tokens: &Tokens,
) -> anyhow::Result<AuthorizationMetadata> {
    let metadata = find_service(manager, url, tokens).await?;
    let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
    for endpoint in endpoints.into_iter().chain(&metadata.registration_endpoint) {
        let endpoint = parse_address(endpoint).context("its sign-in service is no web address")?;
        let is_near = endpoint.host() == url.host() || web::names_private_address(&endpoint);
        ensure!(
            endpoint.scheme() == "https" || url.scheme() == "http" && is_near,
            "its sign-in service at {} has no HTTPS. Tell the server's owner",
            endpoint.origin().ascii_serialization()
        );
    }
    Ok(metadata)
}

/// Some servers name it only in their demand.
async fn find_service(
    manager: &AuthorizationManager,
    url: &Url,
    tokens: &Tokens,
) -> anyhow::Result<AuthorizationMetadata> {
    let is_here = |issuer: &str| Url::parse(issuer).is_ok_and(|it| it.origin() == url.origin());
    match manager.resolve_metadata_from_challenge(tokens.challenge().await.as_deref()).await {
        // A server of March 2025 is its own service, and describes it at its root whatever its path.
        Err(AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer })
            if is_here(&expected_issuer) && is_here(&received_issuer) =>
        {
            let builder = http::client_builder(url)?.redirect(reqwest::redirect::Policy::none());
            let client = http::build(builder.timeout(METADATA_PATIENCE))?;
            let page = url.join("/.well-known/oauth-authorization-server")?;
            let body = web::body(client.get(page).send().await?.error_for_status()?, 1).await?;
            let metadata: AuthorizationMetadata = serde_json::from_slice(&body)?;
            ensure!(metadata.issuer == Some(received_issuer), "it names two sign-in services");
            Ok(metadata)
        }
        // One of that time may also describe nothing. Its version of the protocol demands PKCE.
        Ok(mut found) if !found.source.is_discovered() => {
            found.metadata.code_challenge_methods_supported = Some(vec!["S256".into()]);
            Ok(found.metadata)
        }
        found => Ok(found?.metadata),
    }
}

async fn tokens_of(server: &Server) -> anyhow::Result<(McpServer, Url, Tokens)> {
    let entry = server.open().await?.server;
    let url = parse_address(entry.url.as_deref().context("it is a local program")?)?;
    let tokens = Tokens::of(&url, &server.place);
    Ok((entry, url, tokens))
}

fn has_own_key(entry: &McpServer) -> bool {
    entry.headers.keys().any(|name| name.trim().eq_ignore_ascii_case("authorization"))
}

/// Keeps what the server demands for the next sign-in, and says what the user must do.
pub(super) async fn advice(server: &Server, challenge: Option<String>) -> String {
    match (tokens_of(server).await, challenge) {
        (Ok((entry, ..)), _) if has_own_key(&entry) => {
            return "it refused its Authorization header. Add the server again with a new one"
                .into();
        }
        (Ok((.., tokens)), Some(challenge)) => tokens.keep_challenge(challenge).await,
        _ => {}
    }
    format!("sign in with /mcp, or with `troop mcp login {}`", server.name)
}

pub async fn sign_out(server: &Server) -> anyhow::Result<()> {
    Ok(tokens_of(server).await?.2.clear().await?)
}

/// `show` gets the address to open. `pasted` may give the one that the browser ended on, for a
/// browser on another machine. The master key must exist.
pub async fn sign_in(
    server: &Arc<Server>,
    show: impl FnOnce(&str),
    pasted: impl Future<Output = Option<String>>,
) -> anyhow::Result<()> {
    let (entry, url, mut tokens) = tokens_of(server).await?;
    ensure!(!has_own_key(&entry), "it has an Authorization header, which stands in for a sign-in");
    // Connecting gets the server's demand.
    server.settled().await;
    let callback = Callback::listen(entry.oauth.callback_port).await?;
    let mut manager = real_manager(&url).await?;
    let metadata = discover(&manager, &url, &tokens).await?;
    ensure!(
        metadata.code_challenge_methods_supported.iter().flatten().any(|it| it == "S256"),
        "its sign-in service does not say that it has PKCE (S256), without which a stolen code \
         is as good as a password. Tell the server's owner, or add it with a token as --header"
    );
    let request =
        introduce(&mut manager, metadata, entry.oauth, &tokens, callback.url.as_str()).await?;
    tokens.client_secret.clone_from(&request.client_secret);
    manager.set_credential_store(tokens);
    let session = AuthorizationSession::new(manager, request).await.map_err(|failed| failed.1)?;
    let page = Url::parse(session.get_authorization_url())?;
    show(page.as_str());
    machine::open_in_browser(page.as_str());
    let state = parameter(&page, "state");
    let back = tokio::select! {
        visit = timeout(PATIENCE, callback.visit(state.as_deref())) => {
            visit.ok().context("the browser did not come back in 10 minutes. Try again")??
        }
        Some(text) = pasted => {
            text.trim().parse().context("paste the whole address that the browser ended on")?
        }
    };
    if let Some(error) = parameter(&back, "error") {
        let detail = parameter(&back, "error_description").unwrap_or_default();
        bail!("the service refused: {}", one_line(&format!("{error} {detail}"), 300));
    }
    session.handle_callback_url(back.as_str()).await?;
    Ok(())
}

/// Settles who troop is to the sign-in service, and what it asks for.
async fn introduce(
    manager: &mut AuthorizationManager,
    metadata: AuthorizationMetadata,
    oauth: McpOauth,
    tokens: &Tokens,
    callback: &str,
) -> anyhow::Result<AuthorizationRequest> {
    let flag = metadata.additional_fields.get("client_id_metadata_document_supported");
    let document = oauth.client_metadata_url.filter(|_| flag.is_some_and(|it| *it == true));
    let saved = tokens.saved().await.map(|saved| saved.credentials);
    let service = metadata.issuer.as_ref().unwrap_or(&metadata.token_endpoint);
    let earlier = saved.as_ref().and_then(|saved| saved.issuer.as_ref());
    ensure!(
        oauth.client_id.is_none() || earlier.is_none_or(|earlier| earlier == service),
        "it now names another sign-in service, {}, which would get your client's secret. If that \
         is right, run `troop mcp logout` for it first",
        one_line(service, 200)
    );
    manager.set_metadata(metadata);

    let mut request = AuthorizationRequest::new(callback);
    request.scopes = manager.select_initial_scopes(&[]).await;
    // Asking for one more scope must not cost those that were granted.
    request.scopes.extend(saved.into_iter().flat_map(|saved| saved.granted_scopes));
    request.scopes.sort();
    request.scopes.dedup();
    request.use_initial_scopes = true;
    (request.client_id, request.client_secret) = (oauth.client_id, oauth.client_secret);
    if request.client_id.is_none() && document.is_none() {
        let scopes: Vec<_> = request.scopes.iter().map(String::as_str).collect();
        let client = manager.register_client("troop", callback, &scopes).await.context(
            "the service did not register troop. If it gave you a client, add the server with --client-id",
        )?;
        (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
    }
    request.client_metadata_url = document;
    Ok(request)
}
