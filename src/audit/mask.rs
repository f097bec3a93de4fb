//! Masks what looks like a secret in a command line.

use regex_lite::Regex;
use std::sync::LazyLock;

const VALUE: &str = r#"(?:'[^']*'|"[^"]*"|[^\s'"&;|`]+)"#;
const SECRET_NAME: &str =
    r"[\w.-]*(?:token|secret|passw(?:or)?d|passphrase|pass\b|pwd\b|key|credentials?|auth\b)[\w-]*";

/// In each pattern the first group is kept, and the rest of the match is masked.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        r"()-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|$)".to_owned(),
        r#"(?i)((?:authorization|cookie|[\w-]*-(?:key|token|secret)):\s*)[^'"\n]+"#.to_owned(),
        r"(?i)(\bbearer\s+)[\w.~+/=-]+".to_owned(),
        r"(://[^/\s:@]*:)[^/\s@]+@".to_owned(),
        format!(r#"(?i)(\b{SECRET_NAME}(?:=|\\?"\s*:\s*\\?)){VALUE}"#),
        format!(r"(?i)(\s(?:--{SECRET_NAME}|\w*secret_access_key)\s+){VALUE}"),
        r#"(\s(?:-u|--user)[\s=]*['"]?[^\s:'"]+:)[^\s'"]+"#.to_owned(),
        format!(r"(\b(?:(?:mysql\w*|mariadb)\b[^|;&\n]*\s-p|(?:sshpass|login)\b[^|;&\n]*?\s-p\s*)){VALUE}"),
        r"()\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[a-z]-|npm_|pypi-|hf_|AIza|AKIA|ASIA|eyJ)[\w.-]{16,}".to_owned(),
    ]
    .iter()
    .map(|pattern| Regex::new(pattern).expect("a test compiles these"))
    .collect()
});

/// Only so much of a text is logged or shown, so only so much is searched.
const LONGEST_TEXT: usize = 8000;

pub fn mask_secrets(text: &str) -> String {
    let text: String = text.chars().take(LONGEST_TEXT).collect();
    let mask =
        |found: &regex_lite::Captures| format!("{}***{}", &found[1], if found[0].ends_with('@') { "@" } else { "" });
    PATTERNS.iter().fold(text, |text, pattern| pattern.replace_all(&text, mask).into_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn secrets_are_masked_and_the_rest_is_kept() {
        for (text, expected) in [
            ("API_TOKEN=abc make", "API_TOKEN=*** make"),
            ("export DB_PASSWORD='a b'; ls", "export DB_PASSWORD=***; ls"),
            ("tool --password hunter2 --verbose", "tool --password *** --verbose"),
            ("tool --api-key=hunter2", "tool --api-key=***"),
            ("curl -H 'Authorization: Bearer abc' x", "curl -H 'Authorization: ***' x"),
            ("curl -u me:hunter2 x", "curl -u me:*** x"),
            ("git clone https://me:hunter2@host/r", "git clone https://me:***@host/r"),
            ("mysql -u me -phunter2 db", "mysql -u me -p*** db"),
            (r#"curl -d '{"token": "abc"}'"#, r#"curl -d '{"token": ***}'"#),
            ("echo ghp_0123456789abcdefghij", "echo ***"),
            ("mkdir -p ~/keys && cat link-key", "mkdir -p ~/keys && cat link-key"),
        ] {
            assert_eq!(super::mask_secrets(text), expected);
        }
    }
}
