//! Checks a server's certificate against a configured certificate authority.
//!
//! rustls does the checking. This adds what Go's TLS also accepts: the "authority" may be the
//! server's own certificate, which pins exactly that certificate.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::ConnectError;
use super::settings::Pem;
use super::tls::{certificates, crypto};

const AUTHORITY: &str = "the certificate authority";

pub struct Verifier {
    /// The authority and the certificates that it had at first. `None` accepts any server.
    trust: Option<(Pem, Vec<CertificateDer<'static>>)>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn trusting(authority: &Pem) -> Result<Self, ConnectError> {
        let trusted = certificates(authority, AUTHORITY)?;
        Ok(Self { trust: Some((authority.clone(), trusted)), ..Self::insecure() })
    }

    pub fn insecure() -> Self {
        Self { trust: None, algorithms: crypto().signature_verification_algorithms }
    }

    /// Checks all of a pinned certificate but its issuer. webpki looks at the dates first, so
    /// either of the two errors that are excused here means that the dates are good.
    fn verify_pinned(&self, server: &ParsedCertificate<'_>, now: UnixTime) -> Result<(), Error> {
        let nobody = RootCertStore::empty();
        let all = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(server, &nobody, &[], now, all) {
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => Ok(()),
            Err(Error::InvalidCertificate(CertificateError::Other(cause)))
                if cause.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Verifier").finish_non_exhaustive()
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some((authority, at_first)) = &self.trust {
            // Read it again, because the file changes under a pod when the cluster rotates its CA.
            let trusted = certificates(authority, AUTHORITY).unwrap_or_else(|_| at_first.clone());
            let server = ParsedCertificate::try_from(end_entity)?;
            if trusted.contains(end_entity) {
                self.verify_pinned(&server, now)?;
            } else {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(trusted);
                let all = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(
                    &server,
                    &roots,
                    intermediates,
                    now,
                    all,
                )?;
            }
            verify_server_name(&server, server_name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Some(_) => verify_tls12_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Some(_) => verify_tls13_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        // ring cannot check this one, which does not matter where nothing is checked.
        schemes.extend(self.trust.is_none().then_some(SignatureScheme::ECDSA_NISTP521_SHA512));
        schemes
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

    use super::*;

    fn params(is_ca: bool) -> CertificateParams {
        let mut params = CertificateParams::new(["api.test".to_owned()]).unwrap();
        if is_ca {
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        }
        params.not_after = rcgen::date_time_ymd(2100, 1, 1);
        params
    }

    fn authority() -> CertifiedIssuer<'static, KeyPair> {
        CertifiedIssuer::self_signed(params(true), KeyPair::generate().unwrap()).unwrap()
    }

    fn issued_by(authority: &CertifiedIssuer<'_, KeyPair>) -> Certificate {
        params(false).signed_by(&KeyPair::generate().unwrap(), authority).unwrap()
    }

    fn verdict(trusted: &Certificate, server: &Certificate, name: &str, year: u64) -> String {
        let verifier = Verifier::trusting(&Pem::Inline(trusted.pem().into())).unwrap();
        let now = UnixTime::since_unix_epoch(std::time::Duration::from_hours((year - 1970) * 8766));
        let name = ServerName::try_from(name).unwrap();
        let outcome = verifier.verify_server_cert(server.der(), &[], &name, &[], now);
        outcome.map_or_else(|error| format!("{error:?}"), |_| "accepted".into())
    }

    #[test]
    fn a_signed_or_pinned_certificate_needs_the_right_name_and_dates() {
        let authority = authority();
        let server = issued_by(&authority);
        let ca = authority.as_ref();
        for (trusted, server) in [(ca, &server), (&server, &server), (ca, ca)] {
            assert_eq!(verdict(trusted, server, "api.test", 2030), "accepted");
            assert!(verdict(trusted, server, "other.test", 2030).contains("NotValidForName"));
            assert!(verdict(trusted, server, "api.test", 2101).contains("Expired"));
        }
    }

    #[test]
    fn a_certificate_that_is_neither_signed_nor_pinned_is_refused() {
        let [ours, theirs] = [authority(), authority()];
        let [pinned, sibling, foreign] = [&ours, &ours, &theirs].map(issued_by);
        // All have the same subject, so only their keys tell them apart.
        for (trusted, server, reason) in [
            (ours.as_ref(), &foreign, "BadSignature"),
            (&pinned, &sibling, "BadSignature"),
            (ours.as_ref(), theirs.as_ref(), "CaUsedAsEndEntity"),
        ] {
            let verdict = verdict(trusted, server, "api.test", 2030);
            assert!(verdict.contains(reason), "{verdict}");
        }
    }
}
