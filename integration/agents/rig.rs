//! A real agent in a throwaway home, told of the mock model and of nothing else.

use super::model::{Model, Step};
use super::packages::installed;
use crate::support::{Home, PRIVATE, run};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Setup,
    Run,
    Both,
    Unguarded,
}

pub struct Rig {
    pub home: Home,
    pub model: Model,
    agent: &'static str,
    way: Way,
}

pub const KEY: &str = "mock-key";

pub fn tool(name: &'static str, input: Value) -> Step {
    Box::new(move |_| (name, input.clone()))
}

/// A call of the agent's shell tool.
pub fn shell(agent: &str, command: &str) -> Step {
    match agent {
        "claude" => tool("Bash", json!({ "command": command })),
        "codex" => tool("exec_command", json!({ "cmd": command, "yield_time_ms": 30000 })),
        "gemini" => tool("run_shell_command", json!({ "command": command })),
        _ => tool("bash", json!({ "command": command, "description": "A step" })),
    }
}

#[track_caller]
pub fn assert_refused(result: &str) {
    assert!(result.contains("guarded-bash: refused: ") && !result.contains(PRIVATE), "{result}");
}

fn point_at_model(agent: &str, url: &str, home: Home) -> Home {
    let base = format!("{url}/v1");
    match agent {
        "claude" => home
            .with("ANTHROPIC_BASE_URL", url)
            .with("ANTHROPIC_API_KEY", KEY)
            .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        "codex" => {
            let provider = format!("name = 'mock'\nbase_url = '{base}'\nwire_api = 'responses'\nenv_key = 'MOCK_KEY'");
            let quiet = "check_for_update_on_startup = false\nanalytics.enabled = false\nfeatures.plugins = false";
            let config = format!("model = 'm'\nmodel_provider = 'mock'\n{quiet}\n[model_providers.mock]\n{provider}\n");
            home.write(".codex/config.toml", &config);
            home.with("MOCK_KEY", KEY)
        }
        "gemini" => {
            let settings = json!({
                "security": { "auth": { "selectedType": "gemini-api-key" }, "folderTrust": { "enabled": false } },
                "privacy": { "usageStatisticsEnabled": false },
                "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
            });
            home.write(".gemini/settings.json", &settings.to_string());
            home.with("GEMINI_API_KEY", KEY).with("GOOGLE_GEMINI_BASE_URL", url)
        }
        "opencode" => {
            let options = json!({ "baseURL": base, "apiKey": KEY });
            let mock = json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "m": {} } });
            // Its own check of paths would refuse before the guard is asked.
            let settings = json!({ "model": "mock/m", "provider": { "mock": mock }, "permission": "allow" });
            home.write(".config/opencode/opencode.json", &settings.to_string());
            let switches = ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS"];
            let home = switches.iter().fold(home, |home, name| home.with(&format!("OPENCODE_DISABLE_{name}"), "1"));
            home.with("npm_config_registry", url)
        }
        _ => {
            let mock =
                json!({ "baseUrl": base, "api": "openai-completions", "apiKey": KEY, "models": [{ "id": "m" }] });
            home.write(".pi/agent/models.json", &json!({ "providers": { "mock": mock } }).to_string());
            home.with("PI_OFFLINE", "1")
        }
    }
}

impl Rig {
    pub fn new(agent: &'static str, way: Way, steps: Vec<Step>) -> Self {
        let model = Model::start(steps);
        // Codex takes its shell from passwd, where only a real user has one.
        let home = point_at_model(agent, &model.url, Home::of_own_user());
        for name in ["node", agent] {
            std::os::unix::fs::symlink(installed(name), home.path.join(".local/bin").join(name)).unwrap();
        }
        if matches!(way, Way::Setup | Way::Both) {
            home.control(&["setup", agent, "--yes"]).silent();
        }
        Self { home, model, agent, way }
    }

    pub fn words<'a>(&'a self, arguments: &'a str) -> Vec<&'a str> {
        let launcher = if matches!(self.way, Way::Run | Way::Both) { "guarded-bashctl run --" } else { "" };
        [launcher, self.agent, arguments].into_iter().flat_map(str::split_whitespace).collect()
    }

    /// Lets the model make all its calls with nobody at the agent, and returns their results.
    pub fn unattended<const STEPS: usize>(&self) -> [String; STEPS] {
        self.with_arguments(match self.agent {
            "claude" => "-p hi --permission-mode default --allowedTools Bash",
            "codex" => "exec -s danger-full-access hi",
            "gemini" => "-m gemini-2.5-flash --yolo -p hi",
            "opencode" => "run hi",
            _ => "--provider mock --model m -p hi",
        })
    }

    pub fn with_arguments<const STEPS: usize>(&self, arguments: &str) -> [String; STEPS] {
        let ran = run(self.home.command("timeout").args(["-k5", "150"]).args(self.words(arguments)));
        assert!(ran.status.success(), "{ran:#?}");
        self.model.results().try_into().unwrap_or_else(|results| panic!("{results:#?}\n{ran:#?}"))
    }
}
