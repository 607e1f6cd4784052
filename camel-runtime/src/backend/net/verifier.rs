//! Checking a server's certificate against roots that the user gave.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
};

use crate::BoxError;

/// Makes the checks that rustls makes, except those that the user has turned off.
#[derive(Debug)]
pub(super) struct Verifier {
    pub(super) roots: RootCertStore,
    pub(super) root_certificates: Vec<CertificateDer<'static>>,
    pub(super) allows_self_signed: bool,
    pub(super) allows_any_host_name: bool,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(presented)?;
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            intermediates,
            now,
            algorithms,
        ) {
            Err(error) if is_authority(&error) && self.root_certificates.contains(presented) => {
                if !self.allows_self_signed {
                    return Err(explained(
                        "the server's certificate is itself the root; `Tls::allow_self_signed` accepts that",
                    ));
                }
            }
            chain => chain?,
        }
        if !self.allows_any_host_name {
            verify_server_name(&parsed, host).map_err(|error| {
                explained(format!("{error}; `Tls::allow_any_host_name` accepts that"))
            })?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether a server's certificate was refused for being marked as an authority's, which is how
/// `openssl req -x509` marks one. Its dates have been checked by then. rustls has no variant for
/// this error, so it is told by its name.
fn is_authority(error: &Error) -> bool {
    matches!(
        error,
        Error::InvalidCertificate(CertificateError::Other(cause)) if cause.to_string() == "CaUsedAsEndEntity"
    )
}

fn explained(text: impl Into<BoxError>) -> Error {
    Error::Other(OtherError(Arc::from(text.into())))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rustls::pki_types::pem::PemObject;

    use super::*;

    /// For `one.test`, marked as an authority's, and valid for two days around `WHILE_VALID`.
    const SELF_SIGNED: &str = "-----BEGIN CERTIFICATE-----
MIIBhzCCAS6gAwIBAgIUeEA35rvflQHxIAzh7DFEsDtBVQQwCgYIKoZIzj0EAwIw
DzENMAsGA1UEAwwEbGVhZjAeFw0yNjEyMzExMjUxNTVaFw0yNzAxMDIxMjUxNTVa
MA8xDTALBgNVBAMMBGxlYWYwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAATkwCN3
12Q4aHyhx+BmhVR8nXmA+z5tpoy0DJfKdvCl2vHScJsWHa3ceiaZVKiXmj9FsIW5
iFCJ76M/lzMmg0E+o2gwZjAdBgNVHQ4EFgQUqXfj/Ub2jba+z7LPUEXg/TB3W1ww
HwYDVR0jBBgwFoAUqXfj/Ub2jba+z7LPUEXg/TB3W1wwDwYDVR0TAQH/BAUwAwEB
/zATBgNVHREEDDAKgghvbmUudGVzdDAKBggqhkjOPQQDAgNHADBEAiAHv72V3Ibt
3sWHd3ivV8G25nopj2zHYYgiebexLqVInAIgRqp5UFcu1WHf5UPM3Db4pY4bMu2C
p8yE3+PsS6v/Wc0=
-----END CERTIFICATE-----";
    const WHILE_VALID: Duration = Duration::from_hours(499_668);

    #[test]
    fn a_self_signed_certificate_is_still_checked_for_its_dates_and_its_name() {
        let certificate = CertificateDer::from_pem_slice(SELF_SIGNED.as_bytes()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone()).unwrap();
        let verifier = Verifier {
            roots,
            root_certificates: vec![certificate.clone()],
            allows_self_signed: true,
            allows_any_host_name: false,
            algorithms: rustls::crypto::aws_lc_rs::default_provider()
                .signature_verification_algorithms,
        };
        let verify = |host: &'static str, time| {
            let now = UnixTime::since_unix_epoch(time);
            verifier.verify_server_cert(&certificate, &[], &host.try_into().unwrap(), &[], now)
        };
        verify("one.test", WHILE_VALID).unwrap();
        for (host, time, reason) in [
            ("two.test", WHILE_VALID, "not valid for name"),
            ("one.test", WHILE_VALID * 2, "expired"),
            ("one.test", WHILE_VALID / 2, "not valid yet"),
        ] {
            let error = verify(host, time).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
