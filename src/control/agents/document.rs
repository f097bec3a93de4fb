//! Reads and changes single values in a JSON or TOML file, and leaves the rest of its text as it is.

use anyhow::{Context, Result, anyhow, bail};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};
use std::path::Path;
use toml_edit::{DocumentMut, Item, Table, TableLike};

pub enum Document {
    Json(CstRootNode),
    Toml(DocumentMut),
}

/// The value at the end of a row of keys.
pub fn value_at<'a>(root: &'a Value, keys: &[impl AsRef<str>]) -> Option<&'a Value> {
    keys.iter().try_fold(root, |value, key| value.get(key.as_ref()))
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), json_input(value))).collect())
        }
    }
}

pub fn toml_value(value: &Value) -> Result<toml_edit::Value> {
    Ok(toml::Value::try_from(value)?.to_string().parse()?)
}

fn json_object(root: &CstRootNode, keys: &[String]) -> Result<CstObject> {
    let top = root.object_value_or_create().context("it does not hold an object")?;
    keys.iter().try_fold(top, |object, key| {
        object.object_value_or_create(key).with_context(|| format!("'{key}' is not an object"))
    })
}

fn toml_table<'a>(root: &'a mut DocumentMut, keys: &[String]) -> Result<&'a mut dyn TableLike> {
    keys.iter().try_fold(root.as_table_mut() as &mut dyn TableLike, |table, key| {
        if !table.contains_key(key) {
            let mut fresh = Table::new();
            fresh.set_implicit(true);
            table.insert(key, Item::Table(fresh));
        }
        table.get_mut(key).and_then(Item::as_table_like_mut).with_context(|| format!("'{key}' is not a table"))
    })
}

impl Document {
    pub fn parse(file: &Path, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        if file.extension().is_some_and(|extension| extension == "toml") {
            return Ok(Self::Toml(text.parse()?));
        }
        // An agent would reject what a looser reading lets pass, and the change with it.
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        Ok(Self::Json(CstRootNode::parse(text, &options).map_err(|error| anyhow!("{error}"))?))
    }

    pub fn content(&self) -> Result<Value> {
        Ok(match self {
            Self::Json(root) => root.to_serde_value().unwrap_or(json!({})),
            Self::Toml(root) => serde_json::to_value(root.to_string().parse::<toml::Table>()?)?,
        })
    }

    /// `None` removes the key.
    pub fn set(&mut self, keys: &[String], value: Option<&Value>) -> Result<()> {
        let (key, parents) = keys.split_last().context("a setting has no name")?;
        match self {
            Self::Json(root) => {
                let object = json_object(root, parents)?;
                if object.properties().iter().filter(|field| field.decoded_name().as_ref() == Some(key)).count() > 1 {
                    bail!("'{key}' is set twice");
                }
                match (object.get(key), value) {
                    (Some(field), Some(value)) => field.set_value(json_input(value)),
                    (Some(field), None) => field.remove(),
                    (None, Some(value)) => _ = object.append(key, json_input(value)),
                    (None, None) => {}
                }
            }
            Self::Toml(root) => {
                let table = toml_table(root, parents)?;
                match (table.get_mut(key).and_then(Item::as_value_mut), value.map(toml_value).transpose()?) {
                    (Some(old), Some(mut new)) => {
                        *new.decor_mut() = old.decor().clone();
                        *old = new;
                    }
                    (None, Some(new)) => _ = table.insert(key, Item::Value(new)),
                    (_, None) => _ = table.remove(key),
                }
            }
        }
        Ok(())
    }

    /// Puts an item in a JSON list, in place of the one at `index` or at the end. `None` only removes.
    pub fn set_item(&mut self, keys: &[String], index: Option<usize>, item: Option<&Value>) -> Result<()> {
        let (Self::Json(root), Some((key, parents))) = (&*self, keys.split_last()) else { bail!("it is not JSON") };
        let list = json_object(root, parents)?.array_value_or_create(key);
        let list = list.with_context(|| format!("'{key}' is not a list"))?;
        if let Some(old) = index.and_then(|index| list.elements().into_iter().nth(index)) {
            old.remove();
        }
        if let Some(item) = item {
            list.insert(index.unwrap_or(list.elements().len()), json_input(item));
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        match self {
            Self::Json(root) => root.to_string(),
            Self::Toml(root) => root.to_string(),
        }
    }
}
