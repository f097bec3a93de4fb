//! Puts the policy together from the built-in profile and the config files.

use super::condition::Condition;
use super::config::{self, Loaded, Mode};
use super::pattern::{Anchors, Pattern};
use super::profile::{self, ALL, CHANGE, Profile};
use super::rule::{Layer, PathRule, Ruling, Verdict};
use super::{Policy, command};
use crate::context::{
    self, CONFIG_VARIABLE, Caller, PROFILE_VARIABLE, Places, SYSTEM_CONFIG_FOLDER, Workspace, text_variable,
};
use crate::effects::{Access, Table};
use crate::path::{Canonical, Last};
use crate::text::{escaped, quoted};
use anyhow::{Result, anyhow, ensure};
use serde::de::{DeserializeOwned, IntoDeserializer};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub const WORKSPACE_FILE: &str = ".guarded-bash.toml";
pub const MODE_VARIABLE: &str = "GUARDED_BASH_MODE";

#[derive(Clone, Debug)]
pub struct Settings {
    pub profile: Profile,
    pub mode: Mode,
    pub require_fence: bool,
    pub prompt_timeout: Duration,
    pub undo_bytes: u64,
    pub undo_age: Duration,
}

impl Settings {
    pub fn wants_fence(&self) -> bool {
        self.profile != Profile::Personal && self.mode == Mode::Enforce
    }

    pub fn may_prompt(&self) -> bool {
        !matches!(self.profile, Profile::Ci | Profile::Container)
    }
}

/// Where a policy is wanted.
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

impl Situation {
    pub fn here(caller: nix::unistd::Pid) -> Self {
        let (places, caller, folder) = (Places::from_environment(), Caller::detect(caller), context::current_folder());
        Self { places, caller, folder, workspace: None, is_interactive: false, reads_files: true }
    }

    fn config_files(&self, workspace: &Workspace) -> Vec<(Layer, PathBuf)> {
        let base = self.folder.clone().unwrap_or_else(Canonical::root);
        let named =
            std::env::var_os(CONFIG_VARIABLE).filter(|file| !file.is_empty()).map(|file| base.as_path().join(file));
        let mut files = vec![
            (Layer::System, PathBuf::from(SYSTEM_CONFIG_FOLDER).join("config.toml")),
            (Layer::User, self.places.config_file()),
        ];
        files.extend(named.map(|file| (Layer::User, file)));
        files.extend(workspace.folders.iter().map(|folder| (Layer::Workspace, folder.as_path().join(WORKSPACE_FILE))));
        files
    }
}

fn setting<T: DeserializeOwned>(variable: &str) -> Result<Option<T>> {
    let read = |value: String| {
        T::deserialize(value.as_str().into_deserializer())
            .map_err(|error: serde::de::value::Error| anyhow!("{variable}: {}", escaped(error.to_string())))
    };
    text_variable(variable).map(read).transpose()
}

#[track_caller]
fn protected(name: &'static str, accesses: &'static [Access], paths: impl IntoIterator<Item = Canonical>) -> PathRule {
    let mut rule = profile::rule(Verdict::Ask, name, accesses, Condition::Always, "");
    rule.ruling = Arc::new(Ruling::built_in(Verdict::Ask, Layer::Fixed, name));
    rule.patterns = paths.into_iter().map(Pattern::literal).collect::<Vec<_>>().into();
    rule
}

impl Policy {
    pub fn load(situation: &Situation) -> Result<Self> {
        let Situation { places, caller, .. } = situation;
        let mut anchors = Anchors::new(places.clone());
        let credentials = profile::credentials();
        anchors.workspace = match situation
            .workspace
            .clone()
            .map_or_else(|| Workspace::pinned(situation.folder.as_ref()), |given| Ok(Some(given)))?
        {
            Some(workspace) => workspace,
            None => {
                let private = credentials
                    .patterns(&anchors)
                    .iter()
                    .filter(|pattern| pattern.prefixes().count() == 1)
                    .map(|pattern| &pattern.root);
                let private: Vec<_> = private.chain([&places.config, &places.state]).collect();
                let is_private =
                    |folder: &Canonical| private.iter().any(|root| root.is_within(folder) || folder.is_within(root));
                let start = caller.starting_folder(situation.folder.as_ref());
                start.map(|start| Workspace::around(&start, places, &is_private)).unwrap_or_default()
            }
        };

        let candidates = situation.config_files(&anchors.workspace);
        let mut loaded: Vec<(Layer, Loaded)> = Vec::new();
        let mut files = Vec::new();
        for (index, (layer, file)) in
            candidates.iter().enumerate().filter(|(_, (layer, _))| situation.reads_files || *layer == Layer::System)
        {
            let parsed = config::read_text(file).and_then(|text| {
                text.map(|text| config::parse(file, &text, *layer, caller.agent.as_deref())).transpose()
            });
            let parsed = if situation.reads_files { parsed? } else { parsed.unwrap_or_default() };
            ensure!(
                parsed.is_some() || (index, *layer) != (2, Layer::User),
                "{CONFIG_VARIABLE} names {}, which does not exist",
                quoted(file)
            );
            files.push((file.clone(), parsed.is_some()));
            loaded.extend(parsed.map(|parsed| (*layer, parsed)));
        }

        let trusted =
            || loaded.iter().rev().filter(|(layer, _)| *layer != Layer::Workspace).map(|(_, loaded)| &loaded.config);
        let number =
            |get: fn(&config::Config) -> Option<u32>, default| u64::from(trusted().find_map(get).unwrap_or(default));
        let from_variable = |error| if situation.reads_files { Err(error) } else { Ok(()) };
        let settings = Settings {
            profile: setting(PROFILE_VARIABLE)
                .or_else(|error| from_variable(error).map(|()| None))?
                .or(trusted().find_map(|c| c.profile))
                .unwrap_or_default(),
            mode: setting(MODE_VARIABLE)
                .or_else(|error| from_variable(error).map(|()| None))?
                .or(trusted().find_map(|c| c.mode))
                .unwrap_or_default(),
            require_fence: loaded.iter().any(|(_, loaded)| loaded.config.require_fence == Some(true)),
            prompt_timeout: Duration::from_secs(number(|config| config.prompt_seconds, 100)),
            undo_bytes: number(|config| config.undo_megabytes, 2048) << 20,
            undo_age: Duration::from_secs(number(|config| config.undo_days, 14) * 24 * 3600),
        };

        let temp_folders = ["/tmp", "/var/tmp", "/dev/shm"];
        let home_is_in_temp = temp_folders
            .iter()
            .any(|temp| places.home.parent().is_some_and(|parent| parent.as_path().starts_with(temp)));
        let mut paths = profile::path_rules(settings.profile, home_is_in_temp, credentials);
        if settings.profile != Profile::Personal {
            let mut hooks = profile::rule(Verdict::Ask, "live git hooks", CHANGE, Condition::NotByGit, "");
            hooks.patterns =
                anchors.workspace.hook_folders().into_iter().map(Pattern::literal).collect::<Vec<_>>().into();
            paths.push(hooks);
        }
        paths.extend(situation.is_interactive.then(super::owners::history));
        let mut commands = command::built_in_rules(settings.profile);
        let mut table = Table::default();
        for (layer, loaded) in loaded {
            paths.extend(loaded.paths);
            commands.extend(loaded.commands);
            loaded.config.program.into_iter().filter(|_| layer != Layer::Workspace).for_each(|entry| table.add(entry));
        }

        let own_files = files
            .iter()
            .filter(|(file, exists)| *exists && !file.ends_with(WORKSPACE_FILE) && !file.starts_with("/dev"));
        let own_files = own_files
            .flat_map(|(file, _)| [Last::Follow, Last::Keep].map(|last| Canonical::root().resolve(file, last)));
        let config_folders = [SYSTEM_CONFIG_FOLDER, context::SYSTEM_CACHE_FOLDER]
            .map(Canonical::from_kernel)
            .into_iter()
            .chain([places.config.clone()]);
        let own_files = own_files.chain(config_folders).chain(context::own_programs().into_iter().flatten());
        paths.push(protected("the guard's own config and programs", CHANGE, own_files));
        paths.push(protected("the guard's own state", ALL, [places.state.clone()]));

        let policy = Self::new(anchors, caller.clone(), settings, table, paths, commands, files);
        // Inside another guard the state is out of reach, and it is that guard's grants that count.
        let is_out_of_reach = |error: &anyhow::Error| {
            error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
        };
        match policy.refresh_grants() {
            Err(error) if situation.reads_files && !is_out_of_reach(&error) => Err(error),
            _ => Ok(policy),
        }
    }
}
