//! What a URL says about TLS. No option turns off the check of the server's certificate.

use tokio::io::AsyncReadExt;

use crate::Tls;
use crate::backend::net::UrlOption;

pub(super) const NAMES: &[&str] = &[
    "ssl=true",
    "ssl=require",
    "sslaccept=strict",
    "sslcert",
    "sslkey",
    "sslmode=disable",
    "sslmode=allow",
    "sslmode=prefer",
    "sslmode=require",
    "sslmode=verify-ca",
    "sslmode=verify-full",
    "sslrootcert",
];

/// The bundles of systems and clouds are a twentieth of this.
const MAX_FILE: usize = 4 << 20;

#[derive(Default)]
pub(super) struct TlsOptions {
    /// The last `sslmode`, in lower case.
    mode: String,
    /// An option other than `sslmode` that asks for TLS.
    asked_by: Option<String>,
    root_file: Option<String>,
    certificate_file: Option<String>,
    key_file: Option<String>,
}

impl TlsOptions {
    /// `option` is among [`NAMES`].
    pub(super) fn set(&mut self, UrlOption { name, value, .. }: &UrlOption) {
        match name.as_str() {
            "sslmode" => {
                self.mode = value.to_ascii_lowercase();
                return;
            }
            // libpq takes an empty value for none.
            _ if value.is_empty() => return,
            "sslrootcert" => self.root_file = Some(value.clone()).filter(|file| file != "system"),
            "sslcert" => self.certificate_file = Some(value.clone()),
            "sslkey" => self.key_file = Some(value.clone()),
            _ => {}
        }
        self.asked_by = Some(name.clone());
    }

    /// The settings for the connections, or `None` if they are plain. The builder's certificates
    /// replace the URL's.
    pub(super) async fn with(self, given: Option<Tls>) -> Result<Option<Tls>, String> {
        let asked_by = given.is_some().then(|| "tls".to_owned()).or(self.asked_by);
        match (self.mode.as_str(), asked_by) {
            ("disable", Some(name)) => {
                return Err(format!("`{name}` is set, but the URL has `sslmode=disable`"));
            }
            ("" | "disable" | "allow" | "prefer", None) => return Ok(None),
            _ => {}
        }
        let mut tls = given.unwrap_or_default();
        if let (None, Some(file)) = (tls.roots_pem(), &self.root_file) {
            tls = tls.root_certificates(read("sslrootcert", file).await?).allow_self_signed();
        }
        match (tls.identity_pem(), &self.certificate_file, &self.key_file) {
            (Some(_), ..) | (None, None, None) => {}
            (None, Some(chain), Some(key)) => {
                tls = tls.certificate(read("sslcert", chain).await?, read("sslkey", key).await?);
            }
            _ => return Err("the URL needs both `sslcert` and `sslkey`, or neither".into()),
        }
        // Anyone can get a certificate from the system's roots, so with those the name is checked.
        if self.mode == "verify-ca" && tls.roots_pem().is_some() {
            tls = tls.allow_any_host_name();
        }
        Ok(Some(tls))
    }
}

/// The error leaves the path out, since a key is sometimes written in its place.
async fn read(option: &str, path: &str) -> Result<Vec<u8>, String> {
    let mut content = Vec::new();
    let reading = async {
        tokio::fs::File::open(path).await?.take(MAX_FILE as u64 + 1).read_to_end(&mut content).await
    };
    match reading.await {
        Ok(..=MAX_FILE) => Ok(content),
        Ok(_) => Err(format!("the file of the URL's `{option}` is larger than 4 MiB")),
        Err(error) => Err(format!("cannot read the file of the URL's `{option}`: {error}")),
    }
}
