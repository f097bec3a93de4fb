//! Path patterns: a fixed prefix that is compared as one, and perhaps a glob that is compiled only when it could match.

use crate::context::{Places, Workspace};
use crate::path::{Canonical, Lexical, PathValue, Survey, below};
use globset::{Glob, GlobBuilder, GlobMatcher};
use std::env;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Debug)]
pub struct Pattern {
    /// The prefix as written, where that differs from where it leads.
    as_written: Option<Lexical>,
    pub root: Canonical,
    /// False if the root is known to be missing.
    pub may_exist: bool,
    pub glob: Option<Box<LazyGlob>>,
}

#[derive(Debug)]
pub struct LazyGlob {
    text: String,
    fragment: Range<usize>,
    matcher: OnceLock<Option<Box<GlobMatcher>>>,
}

/// What `~`, `{workspace}` and the built-in profile's other anchors stand for.
pub struct Anchors {
    pub places: Places,
    pub workspace: Workspace,
    survey: Survey,
}

fn compile(glob: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(glob).literal_separator(true).backslash_escape(true).build()
}

impl LazyGlob {
    fn new(text: String) -> Self {
        let before_groups = text.split(['[', '{', '\\']).next().into_iter();
        let after_groups = text.rsplit([']', '}']).next().into_iter();
        let runs = before_groups.chain(after_groups).flat_map(|part| part.split(['*', '?']));
        let plain = runs.filter(|run| !run.contains(['[', ']', '{', '}', '\\'])).map(|run| run.trim_matches('/'));
        let longest = plain.max_by_key(|run| run.len()).unwrap_or(&text[..0]);
        let start = longest.as_ptr().addr() - text.as_ptr().addr();
        Self { fragment: start..start + longest.len(), text, matcher: OnceLock::new() }
    }

    /// The longest run of plain letters, which every match contains.
    pub fn fragment(&self) -> &str {
        &self.text[self.fragment.clone()]
    }

    /// The fragment with the slashes that it is sure to have around it, in an absolute path with one added.
    pub fn landmark(&self) -> String {
        let (before, after) = (&self.text[..self.fragment.start], &self.text[self.fragment.end..]);
        let slash_if = |is_there: bool| if is_there && !self.fragment.is_empty() { "/" } else { "" };
        let starts_name = before.is_empty() || before.ends_with('/');
        [slash_if(starts_name), self.fragment(), slash_if(after.is_empty() || after.starts_with('/'))].concat()
    }

    /// A folder that matches covers what is below it.
    fn covers(&self, rest: &[u8]) -> bool {
        let compiled = || compile(&self.text).ok().map(|glob| glob.compile_matcher().into());
        let matcher = || self.matcher.get_or_init(compiled).as_ref();
        let mut folders =
            Path::new(OsStr::from_bytes(rest)).ancestors().filter(|folder| !folder.as_os_str().is_empty());
        crate::wire::contains(rest, self.fragment().as_bytes())
            && matcher().is_some_and(|matcher| folders.any(|folder| matcher.is_match(folder)))
    }
}

impl Pattern {
    pub fn literal(root: Canonical) -> Self {
        Self { as_written: None, root, may_exist: true, glob: None }
    }

    fn matches_below(&self, path: &Path, prefix: &Path) -> bool {
        let rest = below(path.as_os_str().as_bytes(), prefix.as_os_str().as_bytes());
        rest.is_some_and(|rest| self.glob.as_ref().is_none_or(|glob| glob.covers(rest)))
    }

    /// The test for an `allow`.
    pub fn matches_canonical(&self, path: &Canonical) -> bool {
        self.matches_below(path.as_path(), self.root.as_path())
    }

    /// The test for an `ask` or a `deny`.
    pub fn matches_any_form(&self, path: &PathValue) -> bool {
        let lexical = path.lexical().as_path();
        self.matches_canonical(path.canonical())
            || path.goes_through_link() && self.matches_below(lexical, self.root.as_path())
            || self.as_written.as_ref().is_some_and(|prefix| self.matches_below(lexical, prefix.as_path()))
    }

    /// The root, and the link that leads to it.
    pub fn prefixes(&self) -> impl Iterator<Item = &Path> {
        [self.root.as_path()].into_iter().chain(self.as_written.iter().map(Lexical::as_path))
    }
}

/// Splits a pattern into its anchor, its fixed part and its glob.
fn split(text: &str) -> (&str, &str, &str) {
    let (anchor, rest) = match text.as_bytes().first() {
        Some(b'~') if text.starts_with("~/") => text.split_at(1),
        Some(b'/') => ("/", text),
        Some(b'~' | b'$') => text.split_once('/').unwrap_or((text, "")),
        _ if ["{workspace}", "{git}", "{parents}"].iter().any(|anchor| text.starts_with(anchor)) => {
            text.split_once('/').unwrap_or((text, ""))
        }
        _ if text.starts_with("**") => ("/", text),
        _ => ("{workspace}", text),
    };
    let rest = rest.strip_suffix("/**").unwrap_or(if rest == "**" { "" } else { rest }).trim_matches('/');
    match rest
        .bytes()
        .position(|byte| matches!(byte, b'*' | b'?' | b'[' | b'{' | b'\\'))
        .map(|special| rest[..special].rfind('/'))
    {
        None => (anchor, rest, ""),
        Some(None) => (anchor, "", rest),
        Some(Some(slash)) => (anchor, &rest[..slash], &rest[slash + 1..]),
    }
}

/// What is wrong with a pattern in a config file.
pub fn check(text: &str) -> Result<(), String> {
    let (anchor, _, glob) = split(text);
    if text.is_empty() || !["~", "/", "{workspace}"].contains(&anchor) {
        return Err("a pattern starts with /, ~/, {workspace}/ or **/".into());
    }
    check_glob(glob)
}

pub fn check_glob(glob: &str) -> Result<(), String> {
    // Nothing else can be wrong, and compiling a thousand globs takes milliseconds.
    let has_syntax = glob.contains(['[', '{', '}', '\\']);
    if has_syntax { compile(glob).map(drop).map_err(|error| error.kind().to_string()) } else { Ok(()) }
}

impl Anchors {
    pub fn new(places: Places) -> Self {
        let survey = Survey::default();
        survey.list(&places.home);
        Self { places, workspace: Workspace::default(), survey }
    }

    pub fn expand(&self, text: &str, patterns: &mut Vec<Pattern>) {
        let (anchor, fixed, glob) = split(text);
        // As in .gitignore, a bare name matches at any depth.
        let is_bare_name = anchor == "{workspace}" && !text.contains('/') && text != anchor;
        let (fixed, glob) = if is_bare_name { ("", format!("**/{text}")) } else { (fixed, glob.to_owned()) };
        let mut push = |written: &Path, folder: &Canonical| {
            let (root, may_exist) = self.survey.resolve(folder, fixed.as_bytes());
            let is_as_written = below(root.as_bytes(), written.as_os_str().as_bytes()) == Some(fixed.as_bytes());
            let as_written = (!is_as_written).then(|| Lexical::new(Path::new(fixed), written));
            let glob = (!glob.is_empty()).then(|| Box::new(LazyGlob::new(glob.clone())));
            patterns.push(Pattern { as_written, root, may_exist, glob });
        };
        match anchor {
            "/" => push(Path::new("/"), &Canonical::root()),
            "~" => push(&self.places.home_as_typed, &self.places.home),
            "{workspace}" => self.workspace.folders.iter().for_each(|folder| push(folder.as_path(), folder)),
            "{git}" => self.workspace.git_folders.iter().for_each(|folder| push(folder.as_path(), folder)),
            "{parents}" => {
                let parents = self.workspace.folders.iter().flat_map(|folder| folder.ancestors().skip(1));
                parents.for_each(|folder| push(folder.as_path(), &folder));
            }
            variable => self.folders_in(&variable[1..]).iter().for_each(|(written, folder)| push(written, folder)),
        }
    }

    /// The folders that a variable names, less those that would open up the home or that a guarded command could relink.
    /// `PATH..` stands for the parents of the `bin` folders on PATH, and `NAME+x` for the value with `x` added.
    fn folders_in(&self, variable: &str) -> Vec<(PathBuf, Canonical)> {
        let (name, wants_parent) = variable.strip_suffix("..").map_or((variable, false), |name| (name, true));
        let (name, suffix) = name.split_once('+').unwrap_or((name, ""));
        let Some(mut list) = env::var_os(name) else { return Vec::new() };
        list.push(suffix);
        let is_covered = |path: &PathBuf| {
            name == "PATH"
                && ["/usr", "/bin", "/sbin", "/opt"]
                    .iter()
                    .any(|top| below(path.as_os_str().as_bytes(), top.as_bytes()).is_some())
        };
        let chosen = |mut path: PathBuf| {
            (!wants_parent || path.ends_with("bin") && path.pop() && !path.ends_with(".local")).then_some(path)
        };
        let paths = env::split_paths(&list).filter(|path| path.is_absolute() && !is_covered(path)).filter_map(chosen);
        let is_inside = |path: &PathBuf| self.workspace.folders.iter().any(|folder| path.starts_with(folder));
        let resolved = paths
            .filter(|path| !is_inside(path))
            .map(|path| (self.survey.resolve(&Canonical::root(), &path.as_os_str().as_bytes()[1..]).0, path));
        let is_planted = |real: &Canonical, path: &PathBuf| {
            let free = ["/tmp".into(), "/var/tmp".into(), "/dev/shm".into(), self.places.home_as_typed.join(".cache")];
            real.as_path() != path
                && free.iter().any(|top: &PathBuf| path.starts_with(top) && !real.is_within(&Canonical::new(top)))
        };
        resolved
            .filter(|(real, path)| !self.places.holds_home(real) && !is_planted(real, path))
            .map(|(real, path)| (path, real))
            .collect()
    }
}
