//! Which of its source's fields a job reads, as far as that is known before the source is open.

use crate::expr::Need;
use crate::job::{Action, Job};
use crate::settings::Located;

type Name = Located<String>;

/// The names that stages before the mappings look up.
fn early(job: &Job) -> impl Iterator<Item = &Name> {
    let rules = job.rules.iter().map(|rule| &rule.column).chain(&job.operation_column);
    job.source.fill_down.iter().chain(rules).chain(job.unpivot.iter().flat_map(|unpivot| &unpivot.keep))
}

/// Every name that may be an input field. `None` if the job needs them all.
pub fn fields_read(job: &Job) -> Option<Vec<String>> {
    if job.unpivot.is_some() || (job.keep_unmapped && job.aggregate.is_none()) {
        return None;
    }
    let filter = job.filter.iter().flat_map(|filter| filter.fields());
    let rule_steps = job.rules.iter().filter_map(|rule| match &rule.action {
        Action::Keep(step) | Action::Change(step) => Some(step),
        Action::Exclude => None,
    });
    let mapped = job
        .mappings
        .iter()
        .map(|mapping| &mapping.source)
        .chain(job.steps().chain(rule_steps).flat_map(|step| &step.reads));
    let names =
        early(job).chain(mapped).chain(late(job).filter(|_| job.keep_unmapped)).cloned().chain(filter);
    Some(names.map(|name| name.value).collect())
}

/// The names that stages after the mappings look up.
fn late(job: &Job) -> impl Iterator<Item = &Name> {
    let flattening =
        job.flattening.iter().flat_map(|f| f.condition.iter().map(|(field, _)| field).chain([&f.source]));
    let dedup = job.dedup.iter().flat_map(|dedup| dedup.keys.iter().chain(&dedup.ranked_by));
    let aggregate =
        job.aggregate.iter().flat_map(|a| a.by.iter().chain(a.totals.iter().flat_map(|total| &total.source)));
    let sort = job.sort.iter().map(|key| &key.field).filter(|_| job.aggregate.is_none());
    flattening.chain(dedup).chain(aggregate).chain(sort)
}

/// The names that the source's header should hold.
pub fn fields_named(job: &Job) -> Vec<String> {
    let mut named: Vec<Name> = early(job).cloned().collect();
    if job.unpivot.is_none() {
        named.extend(job.filter.iter().flat_map(|filter| filter.fields()));
        let mut made: std::collections::HashSet<&str> = Default::default();
        for mapping in &job.mappings {
            if mapping.need != Need::Optional
                && !(mapping.sees_targets && made.contains(mapping.source.as_str()))
            {
                named.push(mapping.source.clone());
            }
            made.extend(mapping.target.as_ref().map(|target| target.as_str()));
        }
        made.extend(job.flattening.as_ref().map(|flattening| flattening.target.as_str()));
        named.extend(late(job).filter(|name| job.keep_unmapped && !made.contains(name.as_str())).cloned());
    }
    let provided = |name: &String| super::compile::PROVIDED.iter().any(|(provided, ..)| provided == name);
    let named: indexmap::IndexSet<_> =
        named.into_iter().map(|name| name.value).filter(|name| !provided(name)).collect();
    named.into_iter().collect()
}
