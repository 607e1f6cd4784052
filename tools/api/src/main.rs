//! Usage: `list-api JSON FEATURE..`. Prints a line for each public item, sorted by its path.

use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::{env, fs, iter};

use public_api::{Builder, PublicApi, PublicItem};
use serde_json::Value;

/// The other auto traits are unstable, or follow from private fields and are not promised.
const PROMISED_AUTO_TRAITS: [&str; 2] = ["Send", "Sync"];
/// The kit for back ends is not promised, so it is left out. It is this module, and the methods
/// whose docs have this note.
const KIT_MODULE: &str = "backend";
const KIT_NOTE: &str = "Unstable: part of the kit";

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let path = arguments.next().ok_or("expected the path of rustdoc's JSON")?;
    let mut json: Value = serde_json::from_str(&fs::read_to_string(&path)?)?;
    let prelude = take_prelude(&mut json).ok_or("the crate has no prelude")?;
    empty_kit(&mut json).ok_or("the crate has no kit")?;
    let path = format!("{path}.no-prelude");
    fs::write(&path, json.to_string())?;
    let api = Builder::from_rustdoc_json(&path).omit_blanket_impls(true).build()?;
    let listing = Listing::new(&json, &api, arguments.collect());

    let mut printed = HashSet::new();
    for line in api.items().filter_map(|item| listing.line(item)).chain(prelude) {
        // A type's impls come again with each of its re-exports.
        if printed.insert(line.clone()) {
            println!("{line}");
        }
    }
    Ok(())
}

/// Empties the prelude, whose items would all be listed twice, and gives a line for each name.
fn take_prelude(json: &mut Value) -> Option<Vec<String>> {
    let index = json["index"].as_object_mut()?;
    let prelude = index.values_mut().find(|item| item["name"] == "prelude")?;
    let ids = std::mem::take(prelude["inner"]["module"]["items"].as_array_mut()?);
    let line = |id: &Value| {
        let item = index.get(&id.to_string())?;
        let name = item["inner"]["use"]["name"].as_str()?;
        Some(with_feature(format!("pub use camel_runtime::prelude::{name}"), gate(item)))
    };
    let mut lines: Vec<String> = ids.iter().map(line).collect::<Option<_>>()?;
    lines.sort();
    Some(lines)
}

fn empty_kit(json: &mut Value) -> Option<()> {
    let is_kit =
        |item: &&mut Value| item["name"] == KIT_MODULE && item["inner"]["module"].is_object();
    let kit = json["index"].as_object_mut()?.values_mut().find(is_kit)?;
    kit["inner"]["module"]["items"].as_array_mut()?.clear();
    Some(())
}

struct Listing<'a> {
    json: &'a Value,
    features: Vec<String>,
    /// Each public item, with the one that holds it.
    parents: HashMap<u64, Option<u64>>,
    /// The feature on an item's `pub use` or `pub mod`.
    gates: HashMap<u64, &'a str>,
}

impl<'a> Listing<'a> {
    fn new(json: &'a Value, api: &PublicApi, features: Vec<String>) -> Self {
        let parents = api
            .items()
            .map(|item| (item.id().0.into(), item.parent_id().map(|parent| parent.0.into())));
        let gates = json["index"].as_object().into_iter().flatten().filter_map(|(_, item)| {
            item["inner"]["use"]["id"].as_u64().or(item["id"].as_u64()).zip(gate(item))
        });
        Self { json, features, parents: parents.collect(), gates: gates.collect() }
    }

    fn item(&self, id: u64) -> &'a Value {
        &self.json["index"][id.to_string()]
    }

    fn line(&self, item: &PublicItem) -> Option<String> {
        let (id, mut line) = (item.id().0.into(), item.to_string());
        let inner = &self.item(id)["inner"];
        let parent = item.parent_id().map_or(&Value::Null, |id| &self.item(id.0.into())["inner"]);
        let (is_impl, in_trait) = (inner["impl"].is_object(), parent["trait"].is_object());
        let is_told_elsewhere = (is_impl && in_trait)
            || (is_impl && inner["impl"]["trait"].is_null() && line.starts_with("impl "))
            || (inner["function"].is_object() && parent["impl"]["trait"].is_object());
        if is_told_elsewhere || self.is_noise(&inner["impl"]) || self.is_noise(&parent["impl"]) {
            return None;
        }
        if in_trait {
            line += if inner["function"]["has_body"] == true { " { .. }" } else { ";" };
        } else if inner["trait"]["is_dyn_compatible"] == true {
            line += " [dyn]";
        } else if inner["struct"]["kind"]["plain"]["has_stripped_fields"] == true {
            line += " { .. }";
        }
        // A default method has one id in its trait and in every impl.
        let gated = item.parent_id().filter(|_| in_trait).map_or(id, |parent| parent.0.into());
        let is_unstable = inner["module"].is_object() && self.item(id)["name"] == KIT_MODULE
            || self.item(id)["docs"].as_str().is_some_and(|docs| docs.contains(KIT_NOTE));
        (!is_unstable).then(|| with_feature(line, self.feature(gated)))
    }

    /// Whether this is an impl that users cannot name or should not rely on.
    fn is_noise(&self, implementation: &Value) -> bool {
        let Some(id) = implementation["trait"]["id"].as_u64() else {
            return false;
        };
        let name = implementation["trait"]["path"].as_str().unwrap_or_default();
        if implementation["is_synthetic"] == true {
            return !PROMISED_AUTO_TRAITS.contains(&name);
        }
        let is_foreign = self.json["paths"][id.to_string()]["crate_id"].as_u64() > Some(0);
        name == "StructuralPartialEq" || !(is_foreign || self.parents.contains_key(&id))
    }

    /// Rustdoc drops the `cfg` of a private module. For what such a module adds to the type of
    /// another, the feature is the one that its file or folder is named after.
    fn feature(&self, id: u64) -> Option<&str> {
        let owner = |id: &u64| {
            let implementor = &self.item(*id)["inner"]["impl"]["for"]["resolved_path"]["id"];
            implementor.as_u64().or_else(|| *self.parents.get(id)?)
        };
        let gated = iter::successors(Some(id), owner).find_map(|id| self.gates.get(&id).copied());
        gated.or_else(|| {
            let file = self.item(id)["span"]["filename"].as_str()?;
            file.split(['/', '.']).find(|part| self.features.iter().any(|name| name == part))
        })
    }
}

fn gate(item: &Value) -> Option<&str> {
    item["attrs"].as_array()?.iter().find_map(|attribute| {
        let (_, rest) = attribute["other"].as_str()?.split_once("\"feature\", value: Some(\"")?;
        rest.split('"').next()
    })
}

fn with_feature(line: String, feature: Option<&str>) -> String {
    match feature {
        Some(feature) => format!("{line} [feature {feature}]"),
        None => line,
    }
}
