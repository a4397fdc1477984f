//! A mirror request's parameters. One that the route does not know is an error, as on the real mirror.

use std::ops::RangeInclusive;
use std::str::FromStr;

use tab_core::Timestamp;
use url::Url;
use url::form_urlencoded::Serializer;

use super::Refusal;

const DEFAULT_LIMIT: usize = 25;
const MOST_ROWS: usize = 100;

pub(super) struct Query<'a> {
    url: &'a Url,
    terms: Vec<(String, String)>,
}

impl<'a> Query<'a> {
    pub(super) fn new(url: &'a Url, known: &[&str]) -> Result<Self, Refusal> {
        let terms: Vec<_> = url.query_pairs().map(|(name, value)| (name.to_lowercase(), value.into_owned())).collect();
        match terms.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) => Err(Refusal::Malformed(format!("Unknown query parameter: {name}"))),
            None => Ok(Self { url, terms }),
        }
    }

    fn values(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.terms.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    pub(super) fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let value = self.values(name).last().map(|value| value.trim_start_matches("eq:").parse());
        value.transpose().map_err(|_| Refusal::parameter(name))
    }

    /// Whether the parameter is `yes` or `no`, if it is given.
    pub(super) fn either(&self, name: &str, yes: &str, no: &str) -> Result<Option<bool>, Refusal> {
        match self.values(name).last().map(str::to_lowercase) {
            Some(word) if word != yes && word != no => Err(Refusal::parameter(name)),
            word => Ok(word.map(|word| word == yes)),
        }
    }

    pub(super) fn limit(&self) -> Result<usize, Refusal> {
        Ok(self.get::<std::num::NonZeroUsize>("limit")?.map_or(DEFAULT_LIMIT, |limit| limit.get().min(MOST_ROWS)))
    }

    /// The values that all of a parameter's comparisons allow.
    fn range(&self, name: &str, read: fn(&str) -> Option<u64>) -> Result<RangeInclusive<u64>, Refusal> {
        self.values(name).try_fold(0..=u64::MAX, |range, term| {
            let (operator, value) = term.split_once(':').unwrap_or(("eq", term));
            let (from, to) = match (operator, read(value)) {
                ("eq", Some(value)) => (value, value),
                ("gte", Some(value)) => (value, u64::MAX),
                ("gt", Some(value)) => (value.saturating_add(1), u64::MAX),
                ("lte", Some(value)) => (0, value),
                ("lt", Some(value)) => (0, value.saturating_sub(1)),
                _ => return Err(Refusal::parameter(name)),
            };
            Ok(from.max(*range.start())..=to.min(*range.end()))
        })
    }

    pub(super) fn sequence_numbers(&self) -> Result<RangeInclusive<u64>, Refusal> {
        self.range("sequencenumber", |text| text.parse().ok())
    }

    /// The times asked for, up to `until`.
    pub(super) fn times(&self, until: Timestamp) -> Result<RangeInclusive<Timestamp>, Refusal> {
        let nanos = self.range("timestamp", |text| text.parse().ok().map(Timestamp::as_nanos))?;
        Ok(Timestamp::from_nanos(*nanos.start())..=until.min(Timestamp::from_nanos(*nanos.end())))
    }

    /// The link to the rows beyond the one at `last`.
    pub(super) fn link_beyond(&self, last: Timestamp, ascending: bool) -> String {
        let operator = if ascending { "gt" } else { "lt" };
        let kept = self.terms.iter().filter(|(name, value)| name != "timestamp" || !value.starts_with(operator));
        let mut query = Serializer::new(String::new());
        let query = query.extend_pairs(kept).append_pair("timestamp", &format!("{operator}:{last}")).finish();
        format!("{}?{query}", self.url.path())
    }

    /// Another link to the same rows.
    pub(super) fn link_again(&self) -> String {
        let query = Serializer::new(String::new()).extend_pairs(&self.terms).append_pair("timestamp", "gt:0").finish();
        format!("{}?{query}", self.url.path())
    }
}
