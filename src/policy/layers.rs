//! Puts the policy together from the built-in profile and the config files.

use super::condition::Condition;
use super::config::Config;
use super::pattern::{Anchors, Pattern};
use super::profile::{self, ALL, CHANGE, Profile};
use super::rule::{Layer, PathRule, Ruling, Verdict};
use super::{Policy, Settings, cache, command, grants};
use crate::context::{self, CONFIG_VARIABLE, Caller, Places, SYSTEM_CONFIG_FOLDER, Workspace};
use crate::effects::{Access, Table};
use crate::path::{Canonical, Last};
use crate::text::quoted;
use anyhow::{Result, ensure};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub const WORKSPACE_FILE: &str = ".guarded-bash.toml";
/// Each place in the fence slows every start. What a user's earlier rules allow is lent.
const MOST_IN_THE_FENCE: usize = 48;

/// Where a policy is wanted.
#[derive(Clone)]
pub struct Situation {
    pub places: Places,
    pub caller: Caller,
    pub folder: Option<Canonical>,
    /// Given on the command line.
    pub workspace: Option<Workspace>,
    pub is_interactive: bool,
    /// False after a config file has turned out to be invalid.
    pub reads_files: bool,
}

struct ConfigFile {
    path: PathBuf,
    layer: Layer,
    /// `None` if the file is missing.
    config: Option<Config>,
}

impl Situation {
    pub fn here(caller: nix::unistd::Pid) -> Self {
        let (places, caller, folder) = (Places::from_environment(), Caller::detect(caller), context::current_folder());
        Self { places, caller, folder, workspace: None, is_interactive: false, reads_files: true }
    }

    fn find_workspace(&self, credentials: &[Pattern]) -> Result<Workspace> {
        if let Some(given) =
            self.workspace.clone().map(Ok).or_else(|| Workspace::pinned(self.folder.as_ref()).transpose())
        {
            return given;
        }
        let unlinked = credentials.iter().filter(|pattern| pattern.prefixes().count() == 1);
        let private: Vec<_> =
            unlinked.map(|pattern| &pattern.root).chain([&self.places.config, &self.places.state]).collect();
        let is_private =
            |folder: &Canonical| private.iter().any(|root| root.is_within(folder) || folder.is_within(root));
        let start = self.caller.starting_folder(self.folder.as_ref());
        Ok(start.map(|start| Workspace::around(&start, &self.places, &is_private)).unwrap_or_default())
    }

    /// In the order in which they apply.
    fn read_config_files(&self, workspace: &Workspace) -> Result<Vec<ConfigFile>> {
        let read = |layer, path: PathBuf| Ok(ConfigFile { config: cache::load(&path, &self.places)?, path, layer });
        let system: Result<_> = read(Layer::System, Path::new(SYSTEM_CONFIG_FOLDER).join("config.toml"));
        if !self.reads_files {
            return Ok(system.into_iter().collect());
        }
        let mut files = vec![system?, read(Layer::User, self.places.config_file())?];
        if let Some(named) = std::env::var_os(CONFIG_VARIABLE).filter(|file| !file.is_empty()) {
            let file = read(Layer::User, self.folder.clone().unwrap_or_else(Canonical::root).as_path().join(named))?;
            ensure!(file.config.is_some(), "{CONFIG_VARIABLE} names {}, which does not exist", quoted(&file.path));
            files.push(file);
        }
        for folder in &workspace.folders {
            files.push(read(Layer::Workspace, folder.as_path().join(WORKSPACE_FILE))?);
        }
        Ok(files)
    }

    fn built_in_rules(&self, profile: Profile, credentials: PathRule, workspace: &Workspace) -> Vec<PathRule> {
        let above_home = self.places.home.parent().unwrap_or_else(Canonical::root);
        let home_is_in_temp =
            ["/tmp", "/var/tmp", "/dev/shm"].iter().any(|temp| above_home.as_path().starts_with(temp));
        let mut rules = profile::path_rules(profile, home_is_in_temp, credentials);
        if profile != Profile::Personal {
            let mut hooks = profile::rule(Verdict::Ask, "live git hooks", CHANGE, Condition::NotByGit, "");
            hooks.patterns = workspace.hook_folders().into_iter().map(Pattern::literal).collect::<Vec<_>>().into();
            rules.push(hooks);
        }
        rules.extend(self.is_interactive.then(super::owners::history));
        rules
    }
}

#[track_caller]
fn protected(name: &'static str, accesses: &'static [Access], paths: impl IntoIterator<Item = Canonical>) -> PathRule {
    let mut rule = profile::rule(Verdict::Ask, name, accesses, Condition::Always, "");
    rule.ruling = Arc::new(Ruling::built_in(Verdict::Ask, Layer::Fixed, name));
    rule.patterns = paths.into_iter().map(Pattern::literal).collect::<Vec<_>>().into();
    rule
}

fn own_files(files: &[ConfigFile], places: &Places) -> [PathRule; 2] {
    let is_trusted =
        |file: &&ConfigFile| file.config.is_some() && file.layer != Layer::Workspace && !file.path.starts_with("/dev");
    let both_forms =
        |file: &ConfigFile| [Last::Follow, Last::Keep].map(|last| Canonical::root().resolve(&file.path, last));
    let folders = [SYSTEM_CONFIG_FOLDER, context::SYSTEM_CACHE_FOLDER].map(Canonical::from_kernel);
    let paths = files.iter().filter(is_trusted).flat_map(both_forms).chain(folders).chain([places.config.clone()]);
    [
        protected(
            "the guard's own config and programs",
            CHANGE,
            paths.chain(context::own_programs().into_iter().flatten().cloned()),
        ),
        protected("the guard's own state", ALL, [places.state.clone()]),
    ]
}

impl Policy {
    pub fn load(situation: &Situation) -> Result<Self> {
        let Situation { places, caller, .. } = situation;
        let mut anchors = Anchors::new(places.clone());
        let credentials = profile::credentials();
        anchors.workspace = situation.find_workspace(credentials.patterns(&anchors))?;
        let mut files = situation.read_config_files(&anchors.workspace)?;
        let configs: Vec<_> = files.iter().filter_map(|file| Some((file.layer, file.config.as_ref()?))).collect();
        let settings = Settings::new(&configs, situation.reads_files)?;

        let mut paths = situation.built_in_rules(settings.profile, credentials, &anchors.workspace);
        let mut commands = command::built_in_rules(settings.profile);
        let mut table = Table::default();
        for ConfigFile { path, layer, config } in &mut files {
            let Some(config) = config else { continue };
            config.program.drain(..).filter(|_| *layer != Layer::Workspace).for_each(|entry| table.add(entry));
            let (own_paths, own_commands) = config.take_rules(path, *layer, caller.agent.as_deref());
            paths.reserve(own_paths.size_hint().1.unwrap_or_default() + 2);
            paths.extend(own_paths);
            commands.extend(own_commands);
        }
        let is_users_opening = |rule: &&mut PathRule| !rule.ruling.is_built_in() && rule.ruling.opens();
        let earlier = paths.iter_mut().filter(is_users_opening).rev().skip(MOST_IN_THE_FENCE);
        earlier.for_each(|rule| rule.condition = Condition::OnDemand);
        paths.extend(own_files(&files, places));

        let mut policy = Self {
            caller: caller.clone(),
            files: files.into_iter().map(|file| (file.path, file.config.is_some())).collect(),
            fallback: Arc::new(Ruling::built_in(Verdict::Ask, Layer::Fallback, "outside the workspace")),
            newest_grants: Vec::new(),
            grants: Default::default(),
            session: Default::default(),
            settings,
            table,
            anchors,
            paths,
            commands,
        };
        // Inside another guard the state is out of reach, and it is that guard's grants that count.
        let is_out_of_reach = |error: &anyhow::Error| {
            error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
        };
        match grants::load_newest_grants(places, policy.workspace().main_folder()) {
            Ok(newest) => policy.newest_grants = policy.own_grants(newest).map(|(_, grant)| grant.scope).collect(),
            Err(error) if situation.reads_files && !is_out_of_reach(&error) => return Err(error),
            Err(_) => {}
        }
        Ok(policy)
    }
}
