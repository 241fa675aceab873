//! TLS as libpq's `sslmode` and certificate settings describe it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;

use super::conninfo::Conninfo;

pub struct Tls {
    /// The ways to connect over TCP, in the order to try them.
    pub attempts: &'static [SslMode],
    pub connector: MakeRustlsConnect,
}

impl Tls {
    /// Without `over_tcp` there is no TLS, so no certificate is read.
    pub fn new(info: &Conninfo, over_tcp: bool) -> Result<Self> {
        let system_roots = info.get("sslrootcert") == Some("system");
        let mode = info.get("sslmode").unwrap_or(if system_roots { "verify-full" } else { "prefer" });
        let attempts: &[SslMode] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => bail!("`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full"),
        };
        let in_use = over_tcp && mode != "disable";
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far quicker to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier {
            roots: if in_use { Roots::choose(info, mode)? } else { None },
            checks_name: mode == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        let versions = match info.get("ssl_min_protocol_version") {
            Some(least) if least.eq_ignore_ascii_case("TLSv1.3") => &[&rustls::version::TLS13],
            _ => rustls::DEFAULT_VERSIONS,
        };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match file(info, "sslcert", "postgresql.crt").filter(|_| in_use) {
            Some(certificate) => {
                let path = file(info, "sslkey", "postgresql.key").context("`sslcert` needs `sslkey`")?;
                let key = PrivateKeyDer::from_pem_file(&path)
                    .with_context(|| format!("cannot read {} as an unencrypted PEM key", path.display()))?;
                let key = provider.key_provider.load_private_key(key)?;
                let identity = CertifiedKey::new(read_certificates(&certificate)?, key);
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        config.enable_sni = info.get("sslsni") != Some("0");
        Ok(Tls { attempts, connector: MakeRustlsConnect::new(config) })
    }
}

/// The file that a setting names, or else the usual one if it exists.
fn file(info: &Conninfo, keyword: &str, usual: &str) -> Option<PathBuf> {
    let usual = || Some(info.in_home(".postgresql")?.join(usual)).filter(|path| path.exists());
    info.get(keyword).map(PathBuf::from).or_else(usual)
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read the certificate {}", path.display()))?;
    if certificates.is_empty() {
        bail!("{} holds no PEM certificate", path.display());
    }
    Ok(certificates)
}

#[derive(Debug)]
struct Roots {
    store: RootCertStore,
    /// The ones from the user's own file.
    own: Vec<Certificate>,
}

impl Roots {
    /// `None` where the mode lets any certificate pass.
    fn choose(info: &Conninfo, mode: &str) -> Result<Option<Roots>> {
        let path = file(info, "sslrootcert", "root.crt");
        let mut roots = Roots { store: RootCertStore::empty(), own: Vec::new() };
        match (path.as_deref().filter(|path| *path != Path::new("system")), mode) {
            (Some(path), _) => {
                let certificates = read_certificates(path)?;
                roots.own = certificates.iter().filter_map(|der| Certificate::from_der(der).ok()).collect();
                roots.store.add_parsable_certificates(certificates);
            }
            (None, "verify-full") => {
                roots.store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
            // Anyone can get a certificate from a public authority, so without the name it proves nothing.
            (None, _) if path.is_some() => bail!("`sslrootcert=system` needs `sslmode=verify-full`"),
            (None, "verify-ca") => bail!("`sslmode=verify-ca` needs a file in `sslrootcert`"),
            (None, _) => return Ok(None),
        }
        Ok(Some(roots))
    }
}

/// The certificates that PostgreSQL's manual has people make are of version 1, or their own authority,
/// and carry the host as their common name. libpq takes all three and rustls none, so they are checked here.
#[derive(Debug)]
struct Verifier {
    roots: Option<Roots>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

fn parse(der: &CertificateDer) -> Result<Certificate, Error> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding.into())
}

fn public_key(certificate: &Certificate) -> &[u8] {
    certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes()
}

impl Verifier {
    /// Whether the certificate is in date, and is one of `roots` or a version 1 certificate signed by one.
    fn is_homemade(&self, certificate: &Certificate, roots: &[Certificate], now: UnixTime) -> bool {
        let content = certificate.tbs_certificate();
        let [from, until] = [content.validity().not_before, content.validity().not_after]
            .map(|time| time.to_unix_duration().as_secs());
        let signed_by = |root: &Certificate| {
            let (message, signature) =
                (content.to_der().unwrap_or_default(), certificate.signature().raw_bytes());
            root.tbs_certificate().subject() == content.issuer()
                && (self.algorithms.all.iter()).any(|algorithm| {
                    algorithm.verify_signature(public_key(root), &message, signature).is_ok()
                })
        };
        let is_version_1 = content.version() == x509_cert::Version::V1;
        (from..=until).contains(&now.as_secs())
            && roots.iter().any(|root| root == certificate || (is_version_1 && signed_by(root)))
    }
}

/// The common name counts only in a certificate that lists no other names.
fn has_common_name(certificate: &Certificate, host: &str) -> bool {
    let content = certificate.tbs_certificate();
    let attributes = content.subject().iter();
    let mut names = attributes.filter(|attribute| attribute.oid == COMMON_NAME);
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    matches!(content.get_extension::<SubjectAltName>(), Ok(None))
        && names.next().is_some_and(|name| {
            let is = |wanted: &str| name.value.value().eq_ignore_ascii_case(wanted.as_bytes());
            is(host) || wildcard.as_deref().is_some_and(is)
        })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parse(der)?;
        if !self.is_homemade(&certificate, &roots.own, now) {
            let parsed = ParsedCertificate::try_from(der)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots.store,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name && !has_common_name(&certificate, &host.to_str()) {
            let parsed = ParsedCertificate::try_from(der).map_err(|_| CertificateError::NotValidForName)?;
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(der)?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        (schemes.flat_map(|(_, algorithms)| algorithms.iter()))
            .find_map(|algorithm| {
                algorithm.verify_signature(public_key(&certificate), message, signed.signature()).ok()
            })
            .map(|()| HandshakeSignatureValid::assertion())
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(der)?.tbs_certificate().subject_public_key_info().to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
