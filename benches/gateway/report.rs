//! Figures, and whether they meet their targets.

use std::time::Duration;

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    percentile(figures.into_iter().collect(), 50)
}

pub fn percentile(mut figures: Vec<f64>, percent: usize) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() * percent / 100]
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn at_most(what: &str, figure: f64, most: f64) {
    judge(what, figure, &format!("at most {most}"), figure <= most);
}

pub fn at_least(what: &str, figure: f64, least: f64) {
    judge(what, figure, &format!("at least {least}"), figure >= least);
}

fn judge(what: &str, figure: f64, target: &str, met: bool) {
    println!("{what:<48}{figure:>12.3}   {target}: {}", if met { "met" } else { "NOT MET" });
}
