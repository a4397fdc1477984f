//! The client certificate that a URL's `sslcert` and `sslkey` name.

use std::path::{Path, PathBuf};

use rustls::client::WantsClientCert;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ConfigBuilder};

use crate::Error;

#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
}

impl Identity {
    pub(crate) fn present(&self, tls: ConfigBuilder<ClientConfig, WantsClientCert>) -> Result<ClientConfig, Error> {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.map_err(|error| Error(format!("cannot read sslcert {certificate}: {error}")))?;
        if chain.is_empty() {
            return Err(Error(format!("sslcert {certificate} holds no PEM certificate")));
        }
        let pem = read_private(&self.key).map_err(|error| Error(format!("cannot read sslkey {key}: {error}")))?;
        // The parser's own error can quote a line of the key.
        let secret = PrivateKeyDer::from_pem_slice(&pem)
            .map_err(|_| Error(format!("sslkey {key} holds no PEM private key that is not encrypted")))?;
        let mismatch = |error| Error(format!("cannot use sslkey {key} with sslcert {certificate}: {error}"));
        tls.with_client_auth_cert(chain, secret).map_err(mismatch)
    }
}

/// The group may read it, as with a mounted secret, and nobody else.
fn read_private(path: &Path) -> std::io::Result<Vec<u8>> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&path.metadata()?) & 0o037 != 0 {
        return Err(std::io::Error::other("others have access to it; give it mode 0600"));
    }
    std::fs::read(path)
}
