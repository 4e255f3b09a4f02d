use acpack_launcher::harmless_settings::{
    is_harmless_cargo_config, is_stock_maven_settings, is_stock_yarnrc,
};

/// A settings file of Cargo, Maven or Yarn that the agent may read is closed again once a login is added to it.
pub fn tool_settings(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    [cargo(text), maven(text), yarn(text)]
        .into_iter()
        .flatten()
        .next()
}

fn cargo(text: &str) -> Option<()> {
    if !is_harmless_cargo_config(text) {
        return None;
    }
    let settings: toml::Table = text.parse().unwrap();
    for name in [
        "env",
        "http",
        "include",
        "patch",
        "registries",
        "registry",
        "source",
    ] {
        if let Some(value) = settings.get(name) {
            assert!(value.as_table().is_some_and(toml::Table::is_empty));
        }
    }
    if let Some(build) = settings.get("build") {
        assert!(build.get("target-dir").is_none() && build.get("rustc-wrapper").is_none());
    }
    for login in [
        "[registries.own]\ntoken = 'a'",
        "# token = 'a'",
        "[env]\nKEY = 'a'",
    ] {
        assert!(!is_harmless_cargo_config(&format!("{text}\n{login}")));
    }
    Some(())
}

fn maven(text: &str) -> Option<()> {
    if !is_stock_maven_settings(text) {
        return None;
    }
    let logins = [
        "<server><id>a</id></server>",
        "<server\n><privateKey>a</privateKey></server>",
        "<!-- <password>hunter2</password> -->",
    ];
    for place in places_outside_comments(text).into_iter().take(16) {
        let (before, after) = text.split_at(place);
        for login in logins {
            assert!(
                !is_stock_maven_settings(&format!("{before}{login}{after}")),
                "{login}"
            );
        }
    }
    Some(())
}

/// Where each tag and comment of an XML text begins.
fn places_outside_comments(text: &str) -> Vec<usize> {
    let mut places = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find('<') {
        rest = &rest[start..];
        places.push(text.len() - rest.len());
        rest = match rest.strip_prefix("<!--") {
            Some(comment) => comment.split_once("-->").unwrap_or_default().1,
            None => &rest[1..],
        };
    }
    places
}

fn yarn(text: &str) -> Option<()> {
    if !is_stock_yarnrc(text) {
        return None;
    }
    // YAML ends a line at each of these.
    for line_end in ["\n", "\r\n", "\r"] {
        for login in ["npmAuthToken: a", "  a", "# npmAuthToken: a"] {
            for lines in [[text, login], [login, text], [text.trim_end(), login]] {
                assert!(!is_stock_yarnrc(&lines.join(line_end)), "{lines:?}");
            }
        }
    }
    Some(())
}
