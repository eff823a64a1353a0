//! Checks the signatures that `cosign sign --key` makes. There is no I/O here.
//!
//! cosign signs the digest of an artifact's manifest, and the manifest has the module's digest. A
//! [`Proof`] keeps that whole chain, so that a stored copy can be checked without its registry.

use k8s_openapi::ByteString;
use oci_client::manifest::OciImageManifest;
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::module::{sha256, unpack};

/// How the DER of every ECDSA P-256 public key begins. The 65 bytes of its point follow.
const P256_PREFIX: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const POINT_BYTES: usize = 65;
const PUBLIC_KEY: &str = "PUBLIC KEY";

const IN_TOTO: &str = "application/vnd.in-toto+json";

/// The keys of `--policy-keys`, each as DER. A signature by any one of them will do.
#[derive(Clone, Debug, Default)]
pub struct PublicKeys(Vec<Vec<u8>>);

/// Why a file of keys cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum KeysError {
    #[error("it is not PEM: {0}")]
    Pem(#[from] pem::PemError),
    #[error("it has no key; give the cosign.pub that `cosign generate-key-pair` writes")]
    Empty,
    #[error("key {0} is cut short")]
    Truncated(usize),
    #[error("key {0} is not a public key; give cosign.pub, and keep cosign.key to yourself")]
    NotPublic(usize),
    #[error(
        "key {0} is not an ECDSA P-256 key, which is the kind that `cosign generate-key-pair` makes"
    )]
    OtherAlgorithm(usize),
}

/// One signature from a registry, not yet checked.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Signature {
    pub layout: Layout,
    /// The JSON that was signed.
    pub payload: ByteString,
    /// The ECDSA signature, as DER.
    pub signature: ByteString,
}

/// The two ways in which cosign stores a signature.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) enum Layout {
    /// A simple signing payload under the tag `sha256-HEX.sig`, as cosign 2 makes by default.
    Tag,
    /// An in-toto statement in a Sigstore bundle that refers to the artifact, as cosign 3 makes.
    Bundle,
}

/// All that is needed to show that a module was signed.
#[derive(Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Proof {
    pub manifest: ByteString,
    pub signature: Signature,
}

impl PublicKeys {
    /// Reads one or more PEM keys. Text around them is ignored.
    pub fn parse(text: &str) -> Result<Self, KeysError> {
        let blocks = pem::parse_many(text)?;
        if blocks.len() < text.matches("-----BEGIN").count() {
            return Err(KeysError::Truncated(blocks.len() + 1));
        }
        let keys = blocks.into_iter().zip(1..).map(|(block, number)| {
            match block.contents().strip_prefix(P256_PREFIX) {
                _ if block.tag() != PUBLIC_KEY => Err(KeysError::NotPublic(number)),
                Some(point) if point.len() == POINT_BYTES => Ok(block.into_contents()),
                _ => Err(KeysError::OtherAlgorithm(number)),
            }
        });
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        if keys.is_empty() { Err(KeysError::Empty) } else { Ok(Self(keys)) }
    }

    /// Returns each key as PEM.
    pub fn to_pem(&self) -> Vec<String> {
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        self.0
            .iter()
            .map(|der| pem::encode_config(&pem::Pem::new(PUBLIC_KEY, &**der), config))
            .collect()
    }

    fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        let key = |der| UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, der);
        self.0.iter().any(|der| key(&der[P256_PREFIX.len()..]).verify(message, signature).is_ok())
    }
}

impl Signature {
    /// Whether one of the keys has signed the manifest with this digest.
    pub fn signs(&self, digest: &str, keys: &PublicKeys) -> bool {
        let Self { layout, payload: ByteString(payload), signature: ByteString(signature) } = self;
        let claim: Value = serde_json::from_slice(payload).unwrap_or_default();
        match layout {
            Layout::Tag => {
                claim["critical"]["type"] == "cosign container image signature"
                    && claim["critical"]["image"]["docker-manifest-digest"] == digest
                    && keys.verify(payload, signature)
            }
            Layout::Bundle => {
                let mut subjects = claim["subject"].as_array().into_iter().flatten();
                let header = format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len());
                // Without the first check, any attestation by the key would pass, even a bad one.
                claim["predicateType"] == "https://sigstore.dev/cosign/sign/v1"
                    && subjects
                        .any(|it| it["digest"]["sha256"] == digest.trim_start_matches("sha256:"))
                    && keys.verify(&[header.as_bytes(), payload].concat(), signature)
            }
        }
    }
}

impl Proof {
    /// Whether this module, which may have been gzipped since, is that of the artifact with this
    /// digest, and one of the keys has signed that. This blocks.
    pub fn holds(&self, digest: &str, module: &[u8], keys: &PublicKeys) -> bool {
        let Ok(OciImageManifest { layers, .. }) = serde_json::from_slice(&self.manifest.0) else {
            return false;
        };
        let [layer] = &layers[..] else { return false };
        sha256(&self.manifest.0) == digest
            && self.signature.signs(digest, keys)
            && (sha256(module) == layer.digest
                || unpack(module).is_ok_and(|it| sha256(&it) == layer.digest))
    }
}

#[cfg(test)]
mod tests {
    use ring::rand::SystemRandom;
    use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as ALGORITHM, EcdsaKeyPair, KeyPair};
    use serde_json::json;

    use super::*;
    use crate::gzip;

    fn key_pair() -> (EcdsaKeyPair, PublicKeys) {
        let secret = EcdsaKeyPair::generate_pkcs8(&ALGORITHM, &SystemRandom::new()).unwrap();
        let pair =
            EcdsaKeyPair::from_pkcs8(&ALGORITHM, secret.as_ref(), &SystemRandom::new()).unwrap();
        let keys = PublicKeys(vec![[P256_PREFIX, pair.public_key().as_ref()].concat()]);
        (pair, keys)
    }

    #[test]
    fn every_link_from_the_key_to_the_module_is_checked() {
        let descriptor =
            json!({"mediaType": "application/wasm", "size": 4, "digest": sha256(b"wasm")});
        let manifest =
            json!({"schemaVersion": 2, "config": descriptor, "layers": [descriptor]}).to_string();
        let (digest, (pair, keys)) = (sha256(manifest.as_bytes()), key_pair());
        let proof = |manifest: &str, subject: &str, predicate: &str| {
            let subject = json!([{"digest": {"sha256": subject.trim_start_matches("sha256:")}}]);
            let payload = json!({"subject": subject, "predicateType": predicate}).to_string();
            let message = format!("DSSEv1 28 {IN_TOTO} {} {payload}", payload.len());
            let signature = ByteString(
                pair.sign(&SystemRandom::new(), message.as_bytes()).unwrap().as_ref().into(),
            );
            let signature = Signature {
                layout: Layout::Bundle,
                payload: ByteString(payload.into()),
                signature,
            };
            Proof { manifest: ByteString(manifest.into()), signature }
        };
        let signing = "https://sigstore.dev/cosign/sign/v1";
        let good = proof(&manifest, &digest, signing);
        assert!(good.holds(&digest, b"wasm", &keys) && good.holds(&digest, &gzip(b"wasm"), &keys));

        assert!(!good.holds(&digest, b"other", &keys));
        assert!(!good.holds(&digest, b"wasm", &key_pair().1));
        assert!(!good.holds(&sha256(b"other"), b"wasm", &keys));
        assert!(!proof(&manifest, &sha256(b"other"), signing).holds(&digest, b"wasm", &keys));
        assert!(
            !proof(&manifest, &digest, "https://example.com/scan").holds(&digest, b"wasm", &keys)
        );
        let forged = manifest.replace(&sha256(b"wasm"), &sha256(b"other"));
        assert!(!proof(&forged, &digest, signing).holds(&digest, b"other", &keys));
    }

    #[test]
    fn a_file_of_keys_is_read_as_people_save_it_and_a_wrong_one_is_named() {
        let [a, b] = [(); 2].map(|()| key_pair().1.to_pem().concat());
        let saved = format!("# The release team\n{a}\n{b}").replace('\n', "\r\n");
        assert_eq!(PublicKeys::parse(&saved).unwrap().to_pem(), [&*a, &*b]);
        let rsa = pem::encode(&pem::Pem::new(PUBLIC_KEY, [0; 91]));
        for (text, want) in [
            (String::new(), "it has no key"),
            (format!("{a}{}", &b[..60]), "key 2 is cut short"),
            (a.replace(PUBLIC_KEY, "ENCRYPTED SIGSTORE PRIVATE KEY"), "key 1 is not a public key"),
            (format!("{a}{rsa}"), "key 2 is not an ECDSA P-256 key"),
        ] {
            let error = PublicKeys::parse(&text).unwrap_err().to_string();
            assert!(error.starts_with(want), "{error}");
        }
    }
}
