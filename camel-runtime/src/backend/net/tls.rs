use std::fmt;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use super::verifier::Verifier;
use crate::BoxError;

/// The certificates for a TLS connection. By default it trusts the system's roots.
#[derive(Clone, Default)]
pub struct Tls {
    roots: Option<Vec<u8>>,
    /// Our own certificate chain and its private key, in PEM.
    identity: Option<(Vec<u8>, Vec<u8>)>,
    allows_self_signed: bool,
    allows_any_host_name: bool,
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

    /// Accepts a server whose certificate is itself one of the [`root_certificates`], even if it is
    /// marked as an authority's, as one from `openssl req -x509` is. Its dates and its name are
    /// still checked.
    ///
    /// [`root_certificates`]: Self::root_certificates
    #[must_use]
    pub fn allow_self_signed(self) -> Self {
        Self { allows_self_signed: true, ..self }
    }

    /// Accepts a server's certificate whichever hosts it names, as `sslmode=verify-ca` does. Anyone
    /// with a certificate from the same roots can then pose as the server, so it needs
    /// [`root_certificates`](Self::root_certificates) of your own.
    #[must_use]
    pub fn allow_any_host_name(self) -> Self {
        Self { allows_any_host_name: true, ..self }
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
        let tls = given.unwrap_or_default();
        tls.check()?;
        Ok(Some(tls))
    }

    fn check(&self) -> Result<(), &'static str> {
        match self.roots {
            None if self.allows_any_host_name => Err(
                "`allow_any_host_name` needs `root_certificates`, since anyone can get a certificate from the system's roots",
            ),
            None if self.allows_self_signed => {
                Err("`allow_self_signed` needs the server's certificate in `root_certificates`")
            }
            _ => Ok(()),
        }
    }

    /// Whether [`allow_any_host_name`](Self::allow_any_host_name) is set.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn allows_any_host_name(&self) -> bool {
        self.allows_any_host_name
    }

    /// The name of a setting that relaxes the check of a server, if one is set. A client that does
    /// its own TLS must honour it, or refuse it by this name.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn relaxed_by(&self) -> Option<&'static str> {
        let any_host_name = self.allows_any_host_name.then_some("allow_any_host_name");
        any_host_name.or(self.allows_self_signed.then_some("allow_self_signed"))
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
        self.check()?;
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let config = match &self.roots {
            None => config.with_root_certificates(self.root_store()?),
            Some(pem) => config.dangerous().with_custom_certificate_verifier(Arc::new(Verifier {
                roots: self.root_store()?,
                root_certificates: certificates(pem)?,
                allows_self_signed: self.allows_self_signed,
                allows_any_host_name: self.allows_any_host_name,
                algorithms: provider().signature_verification_algorithms,
            })),
        };
        let Some((chain, key)) = &self.identity else { return Ok(config.with_no_client_auth()) };
        Ok(config.with_client_auth_cert(certificates(chain)?, private_key(key)?)?)
    }

    /// If root certificates are set, each client must present a certificate that they have signed.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn server_config(&self) -> Result<ServerConfig, BoxError> {
        if let Some(setting) = self.relaxed_by() {
            return Err(format!("`{setting}` is for a client's `Tls`, not a server's").into());
        }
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
