//! Asks Prometheus what the namespaces of a ledger have used.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use http::{Request, StatusCode, header};
use kube::client::Body;
use serde::Deserialize;
use tenancy_core::ledger::{Ledger, Second, Span, Spans};
use tenancy_core::metering::measured::{Question, STEP, SeriesLabel, sampled_minutes};
use tenancy_core::words;

use crate::connect::{client_for, explain};

/// Each query reads a day of every container, and the server has other work too.
const QUERIES_AT_ONCE: usize = 2;

pub struct Prometheus {
    client: kube::Client,
    /// Without its login.
    url: String,
}

/// Why the use could not be measured.
#[derive(Debug, thiserror::Error)]
#[error("Prometheus{place}: {cause}")]
pub struct Unmeasured {
    place: String,
    cause: String,
}

#[derive(Deserialize)]
struct Reply {
    data: Option<Data>,
    error: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: BTreeMap<String, String>,
    value: Option<(f64, String)>,
    #[serde(default)]
    values: Vec<(Second, String)>,
}

impl Prometheus {
    pub fn new(url: &str, token: Option<String>) -> Result<Self, Unmeasured> {
        let unusable = |error: crate::connect::ConnectError| Unmeasured {
            place: String::new(),
            cause: error.to_string(),
        };
        let (client, url) = client_for(url, token).map_err(unusable)?;
        Ok(Self { client, url })
    }

    /// Adds the use to `ledger`, from the series that have these `labels`.
    pub async fn measure(
        &self,
        ledger: &mut Ledger,
        labels: &[SeriesLabel],
    ) -> Result<(), Unmeasured> {
        ledger.measured = Some(self.sampled_time(ledger, labels).await?);
        let questions = Question::all(ledger, labels);
        let ask = async |question| {
            let Question { promql, time, .. } = &question;
            Ok((self.ask("query", &[("query", promql), ("time", time)]).await?, question))
        };
        let mut answers =
            stream::iter(questions).map(ask).buffer_unordered(QUERIES_AT_ONCE).boxed_local();
        while let Some((series, question)) = answers.try_next().await? {
            let mut amounts = BTreeMap::new();
            for Series { mut metric, value, .. } in series {
                let amount = value
                    .and_then(|(_, text)| text.parse::<f64>().ok())
                    .filter(|it| it.is_finite());
                let amount = amount.ok_or_else(|| self.failed("a result is not a number"))?;
                amounts.extend(metric.remove("namespace").map(|it| (it, amount)));
            }
            question.answer(ledger, &amounts);
        }
        Ok(())
    }

    /// The time of the ledger's month for which there are samples, all of one cluster.
    async fn sampled_time(
        &self,
        ledger: &Ledger,
        labels: &[SeriesLabel],
    ) -> Result<Spans, Unmeasured> {
        let (mut sampled, mut clusters) = (Spans::default(), BTreeSet::new());
        let query = sampled_minutes(labels);
        for day in ledger.month.days() {
            let [start, end, step] = [day.start + STEP, day.end, STEP].map(|it| it.to_string());
            let form = [("query", &query), ("start", &start), ("end", &end), ("step", &step)];
            for Series { mut metric, values, .. } in self.ask("query_range", &form).await? {
                clusters.extend(metric.remove("cluster"));
                sampled.add(
                    values.iter().map(|&(end, _)| Span { start: end.saturating_sub(STEP), end }),
                );
            }
        }
        if clusters.len() > 1 {
            let names = words::list(clusters.iter().map(|it| it.escape_debug()));
            return Err(self.failed(format!(
                "it has series of the clusters {names}; choose one with --prometheus-label cluster=NAME"
            )));
        }
        if sampled.is_empty() {
            return Err(self.failed(format!(
                "{query} has no result in {}; check that it scrapes the kubelets' /metrics/cadvisor, and how \
                 long it keeps samples",
                ledger.month
            )));
        }
        Ok(sampled)
    }

    async fn ask(
        &self,
        endpoint: &str,
        form: &[(&str, &String)],
    ) -> Result<Vec<Series>, Unmeasured> {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = Request::post(format!("/api/v1/{endpoint}"))
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(Body::from(form.into_bytes()))
            .map_err(|error| self.failed(error.to_string()))?;
        let lost = |error: kube::Error| self.failed(explain(&error).text);
        let response = self.client.send(request).await.map_err(lost)?;
        let status = response.status();
        let body = response.into_body().collect_bytes().await.map_err(lost)?;
        match serde_json::from_slice(&body) {
            _ if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) => Err(self.failed(format!(
                "it answered {status}; put a token into TENANCY_PROMETHEUS_TOKEN, or a login into the URL"
            ))),
            Ok(Reply { error: Some(error), .. }) => Err(self.failed(error)),
            // This is how Thanos and remote reads tell that a part of the data is left out.
            Ok(Reply { warnings, .. }) if !warnings.is_empty() => {
                Err(self.failed(format!("its answer may be incomplete: {}", words::list(warnings))))
            }
            Ok(Reply { data: Some(data), .. }) if status.is_success() => Ok(data.result),
            _ => Err(self.failed(format!(
                "the answer (HTTP {}) is not one of its API; give the URL that /api/v1/query follows",
                status.as_u16()
            ))),
        }
    }

    fn failed(&self, cause: impl Into<String>) -> Unmeasured {
        Unmeasured { place: format!(" at {}", self.url), cause: cause.into() }
    }
}
