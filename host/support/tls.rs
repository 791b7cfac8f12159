//! What every outgoing connection trusts.

use hyper_rustls::ConfigBuilderExt;
use rustls::{ClientConfig, RootCertStore};

/// TLS with the system's roots. Where there are none, no server is trusted, and plain HTTP still works.
pub(crate) fn tls_settings() -> ClientConfig {
    let builder = || {
        let builder = ClientConfig::builder_with_provider(crypto_provider().into());
        builder.with_safe_default_protocol_versions().expect("ring supports TLS 1.2 and 1.3")
    };
    builder()
        .with_native_roots()
        .unwrap_or_else(|_| builder().with_root_certificates(RootCertStore::empty()))
        .with_no_client_auth()
}

#[expect(deprecated, reason = "the provider with post-quantum key exchange takes minutes of C to build")]
pub(crate) fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
