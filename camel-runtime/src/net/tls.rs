use std::fmt;

/// The certificates for a TLS connection. By default it trusts the system's roots.
#[derive(Clone, Default)]
pub struct Tls {
    pub(crate) roots: Option<Vec<u8>>,
    /// The certificate chain and its key.
    pub(crate) identity: Option<(Vec<u8>, Vec<u8>)>,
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
    pub fn client_certificate(self, chain: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        Self { identity: Some((chain.into(), key.into())), ..self }
    }

    /// What to use for a URL. Certificates beside a plain one are refused, not ignored.
    pub(crate) fn for_url(
        given: Option<Self>,
        is_secure: bool,
    ) -> Result<Option<Self>, &'static str> {
        if !is_secure {
            return given.map_or(Ok(None), |_| {
                Err("`tls` is set, but the URL's scheme is not one with TLS")
            });
        }
        // With two providers in the build and none chosen, rustls panics.
        if rustls::crypto::CryptoProvider::get_default().is_none() {
            _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        Ok(Some(given.unwrap_or_default()))
    }

    #[cfg(any(feature = "jms", feature = "postgres"))]
    pub(crate) fn client_config(&self) -> Result<rustls::ClientConfig, crate::BoxError> {
        use rustls::pki_types::pem::PemObject;
        use rustls::pki_types::{CertificateDer, PrivateKeyDer};

        let certificates = |pem: &[u8]| {
            let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
            all.ok().filter(|all| !all.is_empty()).ok_or("a certificate is not valid PEM")
        };
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(match &self.roots {
            Some(pem) => certificates(pem)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        let provider = rustls::crypto::CryptoProvider::get_default().ok_or("no crypto provider")?;
        let config = rustls::ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let Some((chain, key)) = &self.identity else { return Ok(config.with_no_client_auth()) };
        let key =
            PrivateKeyDer::from_pem_slice(key).map_err(|_| "the private key is not valid PEM")?;
        Ok(config.with_client_auth_cert(certificates(chain)?, key)?)
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}
