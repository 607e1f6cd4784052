use std::fmt;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::BoxError;

/// The certificates for a TLS connection. By default it trusts the system's roots.
#[derive(Clone, Default)]
pub struct Tls {
    roots: Option<Vec<u8>>,
    /// Our own certificate chain and its private key, in PEM.
    identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl Tls {
    /// The system's roots, and no client certificate.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Trusts these certificates, in PEM, in place of the system's.
    #[must_use]
    pub fn root_certificates(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { roots: Some(pem.into()), ..self }
    }

    /// Presents this certificate chain, with its private key, both in PEM.
    #[must_use]
    pub fn certificate(self, chain: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        Self { identity: Some((chain.into(), key.into())), ..self }
    }

    /// The TLS settings for a URL, or `None` if its scheme is plain. Certificates given with a
    /// plain URL are an error, since ignoring them would send data unencrypted.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn for_url(
        given: Option<Self>,
        is_secure: bool,
    ) -> Result<Option<Self>, &'static str> {
        if !is_secure {
            return given.map_or(Ok(None), |_| {
                Err("`tls` is set, but the URL's scheme is not one with TLS")
            });
        }
        provider();
        Ok(Some(given.unwrap_or_default()))
    }

    /// The root certificates that were given, for a client that does its own TLS.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn roots_pem(&self) -> Option<Vec<u8>> {
        self.roots.clone()
    }

    /// Our certificate chain and its key, for a client that does its own TLS.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn identity_pem(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        self.identity.clone()
    }

    fn root_store(&self) -> Result<RootCertStore, BoxError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.roots {
            Some(pem) => certificates(pem)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        Ok(roots)
    }

    /// The settings for a client.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn client_config(&self) -> Result<ClientConfig, BoxError> {
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(self.root_store()?);
        let Some((chain, key)) = &self.identity else { return Ok(config.with_no_client_auth()) };
        Ok(config.with_client_auth_cert(certificates(chain)?, private_key(key)?)?)
    }

    /// If root certificates are set, each client must present a certificate that they have signed.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn server_config(&self) -> Result<ServerConfig, BoxError> {
        let (chain, key) =
            self.identity.as_ref().ok_or("a server's `Tls` needs a `certificate`")?;
        let clients = match self.roots {
            Some(_) => {
                WebPkiClientVerifier::builder_with_provider(self.root_store()?.into(), provider())
                    .build()?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        Ok(config
            .with_client_cert_verifier(clients)
            .with_single_cert(certificates(chain)?, private_key(key)?)?)
    }
}

/// The process's crypto provider. If there is none, this installs one: rustls panics when a build
/// has two providers and neither has been chosen.
fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| {
        _ = aws_lc_rs::default_provider().install_default();
        aws_lc_rs::default_provider().into()
    })
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or("a certificate is not valid PEM")
}

fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, &'static str> {
    PrivateKeyDer::from_pem_slice(pem).map_err(|_| "the private key is not valid PEM")
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}
