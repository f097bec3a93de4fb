//! The settings in force: from a variable, else the last config file that has one, else the default.

use super::config::{Config, Mode};
use super::profile::Profile;
use super::rule::Layer;
use crate::context::{PROFILE_VARIABLE, text_variable};
use crate::text::escaped;
use anyhow::{Result, anyhow};
use serde::de::{DeserializeOwned, IntoDeserializer};
use std::time::Duration;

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

fn from_variable<T: DeserializeOwned>(variable: &str, is_strict: bool) -> Result<Option<T>> {
    let read = |value: String| {
        T::deserialize(value.as_str().into_deserializer())
            .map_err(|error: serde::de::value::Error| anyhow!("{variable}: {}", escaped(error.to_string())))
    };
    text_variable(variable).map(read).filter(|read| is_strict || read.is_ok()).transpose()
}

impl Settings {
    /// Unless `is_strict`, a variable with an invalid value is passed over.
    pub(super) fn new(configs: &[(Layer, &Config)], is_strict: bool) -> Result<Self> {
        let trusted =
            || configs.iter().rev().filter(|(layer, _)| *layer != Layer::Workspace).map(|(_, config)| *config);
        let number = |get: fn(&Config) -> Option<u32>, default| u64::from(trusted().find_map(get).unwrap_or(default));
        let profile = from_variable(PROFILE_VARIABLE, is_strict)?.or(trusted().find_map(|config| config.profile));
        let mode = from_variable(MODE_VARIABLE, is_strict)?.or(trusted().find_map(|config| config.mode));
        Ok(Self {
            profile: profile.unwrap_or_default(),
            mode: mode.unwrap_or_default(),
            require_fence: configs.iter().any(|(_, config)| config.require_fence == Some(true)),
            prompt_timeout: Duration::from_secs(number(|config| config.prompt_seconds, 100)),
            undo_bytes: number(|config| config.undo_megabytes, 2048) << 20,
            undo_age: Duration::from_secs(number(|config| config.undo_days, 14) * 24 * 3600),
        })
    }

    pub fn wants_fence(&self) -> bool {
        self.profile != Profile::Personal && self.mode == Mode::Enforce
    }

    pub fn may_prompt(&self) -> bool {
        !matches!(self.profile, Profile::Ci | Profile::Container)
    }
}
