//! Finds the model's command in the text that an agent gives to its shell.

/// The model's own command, out of the wrapper that Claude Code, Codex or Gemini CLI puts around it.
pub fn as_typed(text: &str) -> String {
    let word_after = |marker: &str| shlex::Shlex::new(text.split_once(marker)?.1).next();
    let unwrapped = if text.starts_with("source ") && text.contains("/shell-snapshots/") {
        word_after("&& eval ")
    } else if text.contains("/shell_snapshots/") {
        text.split_once("\nexec '").and_then(|(_, rest)| shlex::Shlex::new(rest.split_once("' -c ")?.1).next())
    } else {
        text.split_once("_bgpids_file\"' EXIT\n").and_then(|(_, rest)| Some(rest.rsplit_once("\n)\n__code=")?.0.into()))
    };
    unwrapped.unwrap_or_else(|| text.into())
}
