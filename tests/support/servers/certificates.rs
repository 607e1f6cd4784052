use std::process::Command;

use camel_runtime::Tls;
use tempfile::TempDir;

use super::skip;

/// `ca.pem`, and `leaf.pem` with `leaf.key`, which serve a server on 127.0.0.1 and its client.
pub struct Certificates(TempDir);

const MAKE: &str = "
    new='openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
    $new -subj /CN=ca -keyout ca.key -out ca.pem
    $new -subj /CN=leaf -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false
    openssl pkcs12 -export -in leaf.pem -inkey leaf.key -certfile ca.pem -passout pass:secret -out store.p12";

/// `openssl req -x509` marks a certificate as an authority's, unless it is told otherwise.
const MAKE_SELF_SIGNED: &str = "
    openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=leaf \
        -keyout leaf.key -out leaf.pem -addext subjectAltName=IP:127.0.0.1
    cp leaf.pem ca.pem";

impl Certificates {
    pub fn make() -> Option<Self> {
        Self::made_by(MAKE)
    }

    /// `ca.pem` is the same certificate as `leaf.pem`.
    pub fn self_signed() -> Option<Self> {
        Self::made_by(MAKE_SELF_SIGNED)
    }

    fn made_by(script: &str) -> Option<Self> {
        let folder = TempDir::new().unwrap();
        let made =
            Command::new("sh").args(["-ec", script]).current_dir(folder.path()).output().unwrap();
        if made.status.success() { Some(Self(folder)) } else { skip("`openssl` 3 is missing") }
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn tls(&self) -> Tls {
        let read = |name| std::fs::read(self.path(name)).unwrap();
        Tls::new().root_certificates(read("ca.pem")).certificate(read("leaf.pem"), read("leaf.key"))
    }
}
