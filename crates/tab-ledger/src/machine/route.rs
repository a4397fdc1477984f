//! A tab's priced routes, and which one a buyer's path leads to.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use tab_core::Usdc;
use tab_core::text::excerpt;
use url::Url;

use super::{Error, invalid};

const LONGEST: usize = 2048;

/// A path that buyers pay for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// The leading segments of the paths that it covers, such as `/forecast`.
    pub prefix: String,
    /// The price of one call.
    pub price: Usdc,
    /// The agent. If this has a path, that takes the prefix's place. If not, the buyer's path is passed on whole.
    #[schema(value_type = String)]
    pub upstream: Url,
    /// When the buyer is charged.
    #[serde(default, skip_serializing_if = "Charge::is_first")]
    pub charge: Charge,
}

/// When a buyer's payment is settled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Charge {
    /// Before the agent is asked.
    #[default]
    First,
    /// After the agent has answered 2xx.
    OnSuccess,
}

impl Charge {
    fn is_first(&self) -> bool {
        *self == Self::First
    }
}

/// A path's segments as they were sent. Any that a server might read as a step up or as two segments is refused.
fn segments(path: &str) -> Result<Vec<&str>, Error> {
    let segments: Vec<&str> = path.strip_prefix('/').unwrap_or(path).split('/').collect();
    let misleads = |(place, segment): (usize, &&str)| {
        let text = plain(segment);
        let hides = text.contains(['/', '\\']) || text.contains(char::is_control) || decoded(&text) != text;
        hides || matches!(name(&text), "." | "..") || (name(&text).is_empty() && place + 1 < segments.len())
    };
    if segments.iter().enumerate().any(misleads) {
        let sentence = format!("the path {:?} has an empty or dotted segment, or an encoded separator", excerpt(path));
        return Err(invalid(sentence));
    }
    Ok(segments)
}

fn decoded(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}

/// Servers differ on letter case and escapes, so no spelling may reach a dear path at a cheap route's price.
fn plain(segment: &str) -> String {
    decoded(segment).to_lowercase()
}

/// Some servers ignore what follows a semicolon.
fn name(segment: &str) -> &str {
    segment.split(';').next().unwrap_or_default().trim()
}

/// A prefix as it is stored: one leading slash, and no trailing one.
fn normal_prefix(typed: &str) -> Result<String, Error> {
    let prefix = typed.trim().trim_matches('/');
    if prefix.len() > LONGEST || prefix.contains(['?', '#', '*', ';']) {
        return Err(invalid(format!("prefix {:?} is not a plain path, such as /forecast", excerpt(typed))));
    }
    Ok(format!("/{}", segments(prefix)?.join("/")))
}

impl Route {
    fn checked(self) -> Result<Self, Error> {
        let Self { prefix, price, upstream, charge } = self;
        if !price.is_positive() {
            return Err(invalid("a route's price is above zero"));
        }
        let is_plain =
            upstream.query().is_none() && upstream.fragment().is_none() && upstream.as_str().len() <= LONGEST;
        if !matches!(upstream.scheme(), "http" | "https") || !is_plain {
            return Err(invalid("upstream is an http or https URL with no query"));
        }
        Ok(Self { prefix: normal_prefix(&prefix)?, price, upstream, charge })
    }

    fn names(&self) -> Vec<String> {
        self.prefix.split('/').filter(|segment| !segment.is_empty()).map(plain).collect()
    }

    fn has_prefix(&self, prefix: &str) -> bool {
        plain(&self.prefix) == plain(prefix)
    }

    /// The route with the longest prefix of a path, with the agent's URL for that very path.
    pub fn resolve(routes: &[Route], path: &str, query: Option<&str>) -> Result<Route, Error> {
        let segments = segments(path)?;
        let names: Vec<String> = segments.iter().map(|segment| name(&plain(segment)).to_owned()).collect();
        let route =
            routes.iter().filter(|route| names.starts_with(&route.names())).max_by_key(|route| route.names().len());
        let route = route.ok_or_else(|| Error::NoRoute(format!("this tab sells nothing at {:?}", excerpt(path))))?;

        let mut url = route.upstream.clone();
        let base = route.upstream.path().trim_end_matches('/');
        let rest = segments.into_iter().skip(if base.is_empty() { 0 } else { route.names().len() });
        url.set_path(&std::iter::once(base).chain(rest).collect::<Vec<_>>().join("/"));
        url.set_query(query);
        Ok(Route { upstream: url, ..route.clone() })
    }
}

/// A change to a tab's earn routes. With neither part, it only reads them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoutesChange {
    /// A route to add, or to put in the place of the one with its prefix.
    pub set: Option<Route>,
    /// The prefix of a route to remove.
    pub remove: Option<String>,
}

impl RoutesChange {
    /// The routes that it leaves, of which there may be `most`.
    pub(super) fn applied_to(&self, mut routes: Vec<Route>, most: usize) -> Result<Vec<Route>, Error> {
        let set = self.set.clone().map(Route::checked).transpose()?;
        if let Some(prefix) = self.remove.as_deref().map(normal_prefix).transpose()? {
            let place = routes.iter().position(|route| route.has_prefix(&prefix));
            routes.remove(place.ok_or_else(|| Error::NoRoute(format!("the tab has no route {prefix}")))?);
        }
        let Some(set) = set else { return Ok(routes) };
        routes.retain(|other| !other.has_prefix(&set.prefix));
        routes.push(set);
        if routes.len() > most { Err(invalid(format!("a tab has {most} routes at most"))) } else { Ok(routes) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(path: &str) -> Result<String, Error> {
        let route = |prefix: &str, price: &str, upstream: &str| {
            Route {
                prefix: prefix.into(),
                price: price.parse().unwrap(),
                upstream: upstream.parse().unwrap(),
                charge: Charge::First,
            }
            .checked()
            .unwrap()
        };
        let routes = [
            route(" api/ ", "0.01", "http://a"),
            route("/api/dear", "1", "http://a"),
            route("/v", "2", "http://b/v2/"),
        ];
        let Route { price, upstream: url, .. } = Route::resolve(&routes, path, Some("q=1"))?;
        Ok(format!("{} {url}", price.short()))
    }

    #[test]
    fn the_longest_prefix_sets_the_price_in_any_spelling() {
        for (path, expected) in [
            ("/api", "0.0100 http://a/api?q=1"),
            ("/api/dearer/", "0.0100 http://a/api/dearer/?q=1"),
            ("/api/dear/x", "1.0000 http://a/api/dear/x?q=1"),
            ("/api/%44EAR;x", "1.0000 http://a/api/%44EAR;x?q=1"),
            ("/v", "2.0000 http://b/v2?q=1"),
            ("/v/x%20y", "2.0000 http://b/v2/x%20y?q=1"),
        ] {
            assert_eq!(resolved(path).unwrap(), expected);
        }
        assert!(matches!(resolved("/apix"), Err(Error::NoRoute(_))));
    }

    #[test]
    fn a_path_cannot_climb() {
        for step in ["..", "%2e%2E", "%252e%252e", "..;", ".", "", "..%2fx", "..%5cx", "..\\x", "a%00"] {
            assert!(matches!(resolved(&format!("/api/{step}/dear")), Err(Error::Invalid(_))), "{step}");
        }
    }
}
