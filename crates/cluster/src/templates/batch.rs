//! Renders the releases of a tenant's templates, with few runs of Helm where one chart has many.
//!
//! To start Helm takes far longer than to render a small chart, so such releases share an
//! [`umbrella`] chart. But a chart can tell that it is a subchart. So one release is rendered by
//! itself too, and if that gives other objects, or if anything fails, each is rendered by itself.

use std::collections::{BTreeMap, HashMap};

use futures::future::join_all;
use serde_json::Value;
use tenancy_core::field_path::differing;
use tokio::sync::OnceCell;

use super::chart::Files;
use super::helm::{Helm, Release, Rendered, Runner, objects_in};
use super::umbrella;
use crate::error::Result;
use crate::store::Reader;

/// A batch and its check take up to three runs.
const FEWEST: usize = 4;
/// Helm's `tpl` copies all templates of a run at each call, so a larger batch would be slower.
const MOST: usize = 100;
const MOST_BYTES: usize = 2 << 20;

/// A chart with random values gives other objects the second time.
#[derive(Clone, Copy)]
pub enum Round {
    First,
    Second,
}

/// The releases that are about to be rendered.
pub struct Batches<'a> {
    helm: &'a Helm,
    list: Vec<Batch<'a>>,
    /// By the inputs of a release, its batch and its position in that.
    positions: HashMap<Vec<Value>, (usize, usize)>,
}

/// Releases of one chart, by one name.
struct Batch<'a> {
    releases: Vec<Release<'a>>,
    /// For each [`Round`], the objects of each release, unless they must be rendered one by one.
    objects: [OnceCell<Option<Vec<Vec<Value>>>>; 2],
}

impl<'a> Batches<'a> {
    pub fn of(helm: &'a Helm, releases: impl IntoIterator<Item = Release<'a>>) -> Self {
        let mut by_chart = BTreeMap::<_, Vec<_>>::new();
        for release in releases.into_iter().filter(|it| umbrella::can_take(&it.values)) {
            by_chart.entry((release.chart.digest(), release.name)).or_default().push(release);
        }
        let mut all = Self { helm, list: Vec::new(), positions: HashMap::new() };
        for releases in by_chart.into_values().filter(|releases| releases.len() >= FEWEST) {
            for (position, release) in releases.iter().enumerate() {
                all.positions.insert(release.inputs(), (all.list.len(), position));
            }
            all.list.push(Batch { releases, objects: Default::default() });
        }
        all
    }

    /// The objects of any `release`, or what Helm found wrong with the chart or its values.
    pub async fn render(
        &self,
        reader: Reader<'_>,
        release: &Release<'_>,
        round: Round,
    ) -> Result<Result<Rendered, String>> {
        let runner = self.helm.runner(reader, &release.chart).await?;
        if let Some(&(batch, position)) = self.positions.get(&release.inputs()) {
            let Batch { releases, objects } = &self.list[batch];
            let run = || Box::pin(together(&runner, releases));
            if let Some(objects) = objects[round as usize].get_or_init(run).await {
                return Ok(Ok(runner.rendered(release, objects[position].clone())));
            }
        }
        Ok(runner.render(release).await?.map(|objects| runner.rendered(release, objects)))
    }
}

async fn together(runner: &Runner<'_>, releases: &[Release<'_>]) -> Option<Vec<Vec<Value>>> {
    let chart = runner.files()?;
    let size = Some(MOST.min(MOST_BYTES / chart.size().max(1))).filter(|size| *size >= FEWEST)?;
    let first = releases.first()?;
    let alone = async || runner.render(first).await.ok()?.ok().map(Value::Array);

    // One comes before the batch and one after, so a field that tells the time counts as random.
    let before = alone().await?;
    let runs: Vec<_> = releases.chunks(size).map(|some| in_one_run(runner, chart, some)).collect();
    let objects = join_all(runs).await.into_iter().collect::<Option<Vec<_>>>()?.concat();
    let batched = Value::Array(objects.first()?.clone());
    let is_the_same =
        batched == before || differs_only_by_chance(&batched, &before, &alone().await?);
    is_the_same.then_some(objects)
}

async fn in_one_run(
    runner: &Runner<'_>,
    chart: &Files,
    releases: &[Release<'_>],
) -> Option<Vec<Vec<Value>>> {
    let folder = tempfile::tempdir().ok()?;
    umbrella::write(chart, releases.len(), folder.path()).ok()?;
    let values = umbrella::values(chart, releases)?;
    // It is no release's namespace, so the check notices a copy that has not got its own.
    let run = runner.template(folder.path(), releases.first()?.name, "kube-system", &values);
    let printed = umbrella::split(&run.await.ok()?.ok()?, releases.len())?;
    printed.iter().map(|text| objects_in(text).ok()).collect()
}

/// Whether `batched` differs from `one` rendering only where `another` does too.
fn differs_only_by_chance(batched: &Value, one: &Value, another: &Value) -> bool {
    let random = differing(one, another);
    let mut found = differing(one, batched).into_iter().chain(differing(batched, one));
    found.all(|path| random.contains(&path))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_field_that_is_random_may_differ_in_a_batch() {
        let [one, another] = ["a", "b"].map(|word| json!([{ "word": word, "place": "dev" }]));
        for (batched, expected) in [
            (json!([{ "word": "c", "place": "dev" }]), true),
            (json!([{ "word": "c", "place": "kube-system" }]), false),
            (json!([{ "word": "a", "place": "dev", "global": {} }]), false),
            (json!([{ "word": "a" }]), false),
            (json!([]), false),
        ] {
            assert_eq!(differs_only_by_chance(&batched, &one, &another), expected, "{batched}");
        }
    }
}
