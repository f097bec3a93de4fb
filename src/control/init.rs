//! `init`: writes a commented config file.

use super::{resolve, say};
use crate::context::{Places, Workspace};
use crate::policy::WORKSPACE_FILE;
use crate::text::escaped;
use anyhow::{Context, Result, bail};
use std::fs::{self, File};
use std::io::Write;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Init {
    /// Write the workspace's .guarded-bash.toml, not your own config
    #[arg(long)]
    project: bool,
}

pub fn init(init: &Init) -> Result<ExitCode> {
    let places = Places::from_environment();
    let (file, text) = if init.project {
        let workspace = Workspace::around(&resolve(".".as_ref()), &places, &|_| false);
        (
            workspace.main_folder().context("there is no workspace here")?.as_path().join(WORKSPACE_FILE),
            include_str!("workspace.toml"),
        )
    } else {
        fs::create_dir_all(&places.config)?;
        (places.config_file(), include_str!("config.toml"))
    };
    match File::create_new(&file).and_then(|mut created| created.write_all(text.as_bytes())) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            bail!("{} exists, and was left as it is", escaped(&file))
        }
        written => written.with_context(|| format!("cannot write {}", escaped(&file)))?,
    }
    say!("wrote {}", escaped(&file));
    Ok(ExitCode::SUCCESS)
}
