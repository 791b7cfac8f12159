//! Answers a registry's challenge with the credentials that Docker has stored.

use super::{accepted, read_document};
use crate::authoring::download::{Downloader, may_lead, send};
use anyhow::{Context, ensure};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::Reference;
use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use url::{Url, form_urlencoded};

pub(super) struct Login {
    credential: Option<DockerCredential>,
    token: Option<String>,
    /// What to do if the registry refuses.
    pub advice: String,
}

impl Login {
    pub async fn answering(
        greeting: &Response,
        downloader: &Downloader,
        reference: &Reference,
    ) -> anyhow::Result<Self> {
        let mut login = Self::stored(reference.registry()).await?;
        let challenge = greeting.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        if let Some((scheme, parameters)) = challenge.and_then(|challenge| challenge.split_once(' '))
            && scheme.eq_ignore_ascii_case("bearer")
        {
            let realm = parameter(parameters, "realm").and_then(|realm| Url::parse(realm).ok());
            let realm = realm.context("the registry wants a token, but does not say where to get one")?;
            ensure!(may_lead(greeting.url(), &realm), "the registry's token service is not at an https address");
            let scope = format!("repository:{}:pull", reference.repository());
            let mut fields = vec![("scope", scope.as_str())];
            fields.extend(parameter(parameters, "service").map(|service| ("service", service)));
            login.token = Some(login.fetch_token(downloader, realm, &fields).await?);
        }
        Ok(login)
    }

    /// A public repository needs no credentials, so failing to get any is no error yet.
    async fn stored(registry: &str) -> anyhow::Result<Self> {
        // Docker keeps its own registry's login under this key.
        let key = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry }.to_owned();
        let stored = tokio::task::spawn_blocking(move || docker_credential::get_credential(&key)).await?;
        let state = match &stored {
            Ok(_) => "Docker's stored credentials were not enough".into(),
            // The error's own text has the helper's output, which may be secret.
            Err(CredentialRetrievalError::HelperFailure { helper, .. }) => format!("{helper} gave no credentials"),
            Err(error) => format!("Docker has no credentials for it ({error})"),
        };
        let advice = format!("{state}; check the name, or run `docker login {registry}`");
        Ok(Self { credential: stored.ok(), token: None, advice })
    }

    pub fn sign(&self, request: RequestBuilder) -> RequestBuilder {
        match (&self.token, &self.credential) {
            (Some(token), _) => request.bearer_auth(token),
            (_, Some(DockerCredential::UsernamePassword(user, password))) => request.basic_auth(user, Some(password)),
            _ => request,
        }
    }

    async fn fetch_token(
        &self,
        downloader: &Downloader,
        mut realm: Url,
        fields: &[(&str, &str)],
    ) -> anyhow::Result<String> {
        let request = if let Some(DockerCredential::IdentityToken(token)) = &self.credential {
            let refresh = [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "witfold")];
            let form =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).extend_pairs(refresh).finish();
            downloader.client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            self.sign(downloader.client.get(realm))
        };
        let answer = read_document(accepted(send(request).await?, self).await?).await?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        Ok(token.context("the registry's token service sent no token")?.into())
    }
}

/// Finds one in `realm="…",service="…"`.
fn parameter<'t>(parameters: &'t str, name: &str) -> Option<&'t str> {
    let mut pairs = parameters.split(',').filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim().trim_matches('"'))
}
