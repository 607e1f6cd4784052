//! Makes the client of an `s3:` sink, and refuses the settings with which it would panic or write elsewhere.

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::signer::Url;

use crate::BoxError;

pub(super) fn client_for(bucket: &str, settings: &AmazonS3Builder) -> Result<AmazonS3, BoxError> {
    if !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
        return Err("a bucket's name has only letters, digits, `.`, `-` and `_`".into());
    }
    let setting = |key| settings.get_config_value(&key);
    for (key, name) in [
        (Key::AccessKeyId, "access key id"),
        (Key::Token, "session token"),
        (Key::Region, "region"),
    ] {
        if setting(key).is_some_and(|value| value.contains(char::is_control)) {
            return Err(format!(
                "the connection's {name} has a control character, such as a line break"
            )
            .into());
        }
    }
    let endpoint = setting(Key::S3Endpoint).or(setting(Key::Endpoint));
    match (&endpoint, setting(Key::Region)) {
        (Some(endpoint), _) if !is_web_address(endpoint) => {
            return Err(
                "the connection's endpoint is not a URL, such as `https://host:9000`".into()
            );
        }
        (None, Some(region)) if !is_web_address(&format!("https://s3.{region}.amazonaws.com")) => {
            return Err("the connection's region cannot be part of a host's name".into());
        }
        _ => {}
    }
    let is_in_host = setting(Key::VirtualHostedStyleRequest).is_some_and(|is| is == "true");
    let store = settings.clone().with_bucket_name(bucket).build()?;
    // With `with_url` or a virtual-hosted endpoint, the client ignores the bucket name that it is
    // given.
    if !store.to_string().contains(&format!("({bucket})"))
        || is_in_host && endpoint.is_some_and(|url| !url.contains(&format!("//{bucket}.")))
    {
        return Err("the connection's URL or virtual-hosted endpoint names another bucket".into());
    }
    Ok(store)
}

/// Whether both `Url` and `Uri` accept the text. The client uses both, and each accepts some
/// addresses that the other refuses.
fn is_web_address(text: &str) -> bool {
    Url::parse(text).is_ok()
        && text
            .parse::<http::Uri>()
            .is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
}
