//! The parts of HTTP URIs. Each check sees `x` in place of a placeholder or `${..}`.

/// Checks the path of an `http:` source, such as `/hooks/{name}/{*rest}`.
pub(crate) fn check_served_path(path: &str) -> Result<(), String> {
    let Some(rest) = path.strip_prefix('/').filter(|rest| !rest.starts_with('/')) else {
        return Err("expected a path, as in \"http:/hooks/{name}\"; the address belongs to the `HttpServer`".to_owned());
    };
    let mut names = Vec::new();
    let mut segments = rest.split('/').peekable();
    while let Some(segment) = segments.next() {
        let parameter = segment.strip_prefix('{').and_then(|inside| inside.strip_suffix('}'));
        let name = parameter.map(|name| {
            name.strip_prefix('*').filter(|_| segments.peek().is_none()).unwrap_or(name)
        });
        let is_valid = match name {
            Some(name) => {
                !name.is_empty()
                    && !names.contains(&name)
                    && name.chars().all(|character| {
                        character.is_ascii_alphanumeric() || "_-".contains(character)
                    })
            }
            None => {
                !segment.starts_with([':', '*'])
                    && segment
                        .chars()
                        .all(|character| character.is_ascii_graphic() && !"{}#".contains(character))
            }
        };
        if !is_valid {
            return Err(format!(
                "`{segment}` cannot be part of a path; a parameter is a whole segment with a name of its own, `{{name}}` or at the end `{{*name}}`"
            ));
        }
        names.extend(name);
    }
    Ok(())
}

/// Checks what follows the scheme in a sink's URL: `//host:port/path`.
pub(crate) fn check_url(url: &str) -> Result<(), String> {
    let host = url.strip_prefix("//").and_then(|rest| rest.split('/').next()).unwrap_or_default();
    let has_bad_port = host
        .rsplit_once(':')
        .is_some_and(|(_, port)| !port.ends_with([']', 'x']) && port.parse::<u16>().is_err());
    if host.contains('@') {
        return Err(
            "give credentials with `header.Authorization=..`, since the URL is shown in logs"
                .to_owned(),
        );
    }
    if host.is_empty()
        || has_bad_port
        || url.contains(|character: char| {
            character.is_whitespace() || character.is_control() || "{}#\\".contains(character)
        })
    {
        return Err(
            "expected a URL, as in \"https://example.com:8443/orders/${header.id}\"".to_owned()
        );
    }
    Ok(())
}

pub(crate) fn is_header_name(name: &str) -> bool {
    name.chars()
        .all(|character| character.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(character))
}

pub(crate) fn check_header_value(value: &str) -> Result<(), String> {
    if value.contains(char::is_control) {
        Err("a header cannot hold a control character".to_owned())
    } else {
        Ok(())
    }
}
