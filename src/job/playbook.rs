//! The top level of a job file, and a playbook's mappings.

use serde_json::json;

use super::remap::RemapMapping;
use super::{Job, Mapping};
use crate::expr::{Expression, Need};
use crate::limits;
use crate::settings::{
    self, Block, Context, JobError, Located, OneOrMany, Section, Setting, SourceFile, choice,
};
use crate::transform;
use crate::yaml_tree::{Data, Node};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ErrorMode {
    #[default]
    Halt,
    Skip,
    Collect,
}

choice!(ErrorMode, "error mode", {"halt" => Halt, "skip" => Skip, "collect" => Collect});

#[derive(Clone, Default)]
pub struct ErrorHandling {
    pub mode: ErrorMode,
    /// Only the count of bad records is logged.
    pub quiet: bool,
    pub most: Option<usize>,
    pub file: Option<String>,
}

impl ErrorHandling {
    fn read(section: &mut Section, usual_mode: ErrorMode) -> Self {
        ErrorHandling {
            mode: section
                .get("mode", "What a bad record does: `halt`, `skip` or `collect`.")
                .unwrap_or(usual_mode),
            quiet: section.get("logErrors", "`false` logs only how many records were bad.") == Some(false),
            most: section.get("maxErrors", "The most bad records that a run may skip."),
            file: section.get("errorFile", "A CSV file to which bad records are appended."),
        }
    }
}

impl Block for ErrorHandling {
    fn read(section: &mut Section) -> Option<Self> {
        Some(ErrorHandling::read(section, ErrorMode::Halt))
    }
}

pub type LogLevel = log::LevelFilter;

choice!(LogLevel, "log level", {
    "none" => Off, "error" => Error, "warn" => Warn, "warning" => Warn, "info" => Info, "debug" => Debug,
});

struct Logging(Option<LogLevel>);

impl Block for Logging {
    fn read(section: &mut Section) -> Option<Self> {
        Some(Logging(section.get("level", "How much is logged. The default is `info`.")))
    }
}

impl Block for Mapping {
    fn read(section: &mut Section) -> Option<Self> {
        let source = section.require::<Located<String>>(
            "source",
            "An input field, a path such as `a.b`, or an earlier target.",
        );
        let target = section.require::<Located<String>>("target", "The field's name in the output.");
        let optional: bool = section.get_or_default("optional", "Read null if the source has no such field.");
        // A mapping whose transform is wrong still has its fields checked.
        let steps = transform::read_chain(section);
        let optional = optional
            || steps.as_ref().is_none_or(|steps| steps.first().is_some_and(|step| step.input_optional));
        let need = if optional { Need::Optional } else { Need::Required };
        if target.as_ref().is_some_and(|target| target.is_empty()) {
            return section.refuse("`target` is empty; to drop a field, leave its mapping out");
        }
        Some(Mapping {
            source: source?,
            target: Some(target?),
            need,
            sees_targets: true,
            steps: steps.unwrap_or_default(),
        })
    }
}

/// A Remap file is told from a playbook by the keys of its mappings.
fn is_remap(mappings: &Node) -> bool {
    let Data::List(items) = &mappings.data else { return false };
    let count = |wanted: [&str; 2]| {
        let keys = items
            .iter()
            .filter_map(|item| if let Data::Map(entries) = &item.data { Some(entries) } else { None });
        keys.flatten().filter(|(key, _)| key.text().is_some_and(|key| wanted.contains(&key))).count()
    };
    count(["from", "to"]) > count(["source", "target"])
}

impl Block for Job {
    fn read(section: &mut Section) -> Option<Self> {
        let mut job = Job {
            log_level: section
                .get::<Logging>("logging", "What goes to standard error.")
                .and_then(|logging| logging.0),
            source: section.get_or_default("source", "Where the records come from."),
            destination: section
                .get_or_default("destination", "Where the rows go. The default is JSON on standard output."),
            unpivot: section.get("unpivot", "Turns fields into rows, before the filter."),
            keep_unmapped: section
                .get_or_default("keepUnmapped", "Append the input fields that no mapping read."),
            flattening: section.get("flattening", "Turns the items of a list into rows."),
            dedup: section.get("dedup", "Keeps one row of those with the same keys."),
            aggregate: section.get("aggregate", "Makes one row of each group."),
            sort: section.get_or_default::<OneOrMany<_>>("sort", "The fields to order the rows by.").0,
            fips: section.get_or_default("fipsMode", "Refuse algorithms that FIPS 140 does not approve."),
            ..Job::default()
        };
        let filter = section.node::<Expression>("filter", "Only records for which this is true go on.");
        let filter =
            filter.filter(|node| !node.is_null() && node.text().is_none_or(|text| !text.trim().is_empty()));
        job.filter = filter.and_then(|node| Expression::read(node, section.context));

        let listed = section
            .node::<Vec<Mapping>>("mappings", "The output's fields, in order.")
            .filter(|node| !node.is_null());
        let remap = listed.is_some_and(is_remap);
        let mappings = listed.map_or(Some(Vec::new()), |node| match remap {
            _ if matches!(&node.data, Data::List(items) if items.len() > limits::FIELDS) => section
                .context
                .refuse(node, format!("there are more mappings than the limit of {}", limits::FIELDS)),
            true => Vec::<RemapMapping>::read(node, section.context)
                .map(|all| all.into_iter().map(|one| one.0).collect()),
            false => Vec::read(node, section.context),
        });
        let unread = |name, read: bool| section.has(name) && !read;
        job.incomplete = mappings.is_none()
            || unread("unpivot", job.unpivot.is_some())
            || unread("flattening", job.flattening.is_some())
            || unread("aggregate", job.aggregate.is_some());
        job.mappings = mappings.unwrap_or_default();
        job.keep_unmapped |= job.mappings.is_empty() || (remap && !section.has("keepUnmapped"));

        let mode = if remap { ErrorMode::Collect } else { ErrorMode::Halt };
        let errors = section.node::<ErrorHandling>("errorHandling", "What happens to bad records.");
        let span = section.span().clone();
        let errors =
            Section::with(errors, span, section.context, |section| Some(ErrorHandling::read(section, mode)));
        job.errors = errors.unwrap_or_default();
        Some(job)
    }
}

pub fn read(file: SourceFile) -> Result<Job, JobError> {
    let (mut context, root) = Context::open(file)?;
    match <Job as Setting>::read(&root, &mut context) {
        Some(job) => Ok(Job { problems: context.problems, ..job }),
        None => Err(JobError(context.problems)),
    }
}

/// The JSON Schema of a playbook or a Remap file.
pub fn schema() -> serde_json::Value {
    let mut schema = settings::object_schema(&settings::describe(<Job as Block>::read));
    schema["properties"]["mappings"]["items"] = json!({"anyOf": [Mapping::schema(), RemapMapping::schema()]});
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "colander job".into();
    schema
}
