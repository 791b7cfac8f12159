//! The weather, from Open-Meteo (<https://open-meteo.com>, CC BY 4.0). It needs no credential.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use witfold_sdk::{Result, Value, anyhow, bail, http, tool};

#[derive(Deserialize, JsonSchema)]
struct Question {
    /// A town, a city or a postal code.
    place: String,
    /// A two-letter country code, where several places share the name.
    #[schemars(pattern("^[A-Za-z]{2}$"))]
    country: Option<String>,
    /// Celsius otherwise.
    #[serde(default)]
    fahrenheit: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Place {
    name: String,
    #[serde(rename(deserialize = "admin1"))]
    region: Option<String>,
    country: Option<String>,
    latitude: f64,
    longitude: f64,
}

#[derive(Deserialize)]
struct Places {
    /// Left out when nothing matches.
    #[serde(default)]
    results: Vec<Place>,
}

#[derive(Deserialize)]
struct Forecast {
    current: Readings,
}

#[derive(Deserialize)]
struct Readings {
    time: String,
    temperature_2m: Option<f64>,
    relative_humidity_2m: Option<f64>,
    wind_speed_10m: Option<f64>,
    weather_code: Option<u8>,
}

#[derive(Serialize, JsonSchema)]
struct Weather {
    place: Place,
    local_time: String,
    conditions: &'static str,
    temperature: Option<f64>,
    unit: &'static str,
    humidity_percent: Option<f64>,
    wind_kmh: Option<f64>,
}

/// Get the current weather at a place.
#[tool(read_only, http = ["*"], env = ["GEOCODING_URL", "FORECAST_URL"])]
fn current(question: Question) -> Result<Weather> {
    let mut search = endpoint("GEOCODING_URL", "https://geocoding-api.open-meteo.com", "search")
        .query("name", &question.place)
        .query("count", 1);
    if let Some(country) = &question.country {
        search = search.query("countryCode", country.to_uppercase());
    }
    let place = ask::<Places>(search)?.results.into_iter().next();
    let place = place.ok_or_else(|| anyhow!("no place is called {:?}; give only its name", question.place))?;
    let unit = if question.fahrenheit { "fahrenheit" } else { "celsius" };
    let Forecast { current } = ask(endpoint("FORECAST_URL", "https://api.open-meteo.com", "forecast")
        .query("latitude", place.latitude)
        .query("longitude", place.longitude)
        .query("current", "temperature_2m,relative_humidity_2m,wind_speed_10m,weather_code")
        .query("temperature_unit", unit)
        .query("timezone", "auto"))?;
    Ok(Weather {
        place,
        local_time: current.time,
        conditions: conditions(current.weather_code),
        temperature: current.temperature_2m,
        unit,
        humidity_percent: current.relative_humidity_2m,
        wind_kmh: current.wind_speed_10m,
    })
}

fn endpoint(setting: &str, usual: &str, name: &str) -> http::Request {
    http::get(std::env::var(setting).as_deref().unwrap_or(usual)).segment("v1").segment(name)
}

fn ask<T: DeserializeOwned>(request: http::Request) -> Result<T> {
    let response = request.send()?;
    if response.status >= 400
        && let Some(reason) = response.json::<Value>().unwrap_or_default()["reason"].as_str()
    {
        bail!("Open-Meteo answered {}: {reason}", response.status);
    }
    response.error_for_status()?.json()
}

/// By WMO weather code.
fn conditions(code: Option<u8>) -> &'static str {
    match code {
        Some(0) => "clear",
        Some(1) => "mainly clear",
        Some(2) => "partly cloudy",
        Some(3) => "overcast",
        Some(45 | 48) => "fog",
        Some(51..=55) => "drizzle",
        Some(56 | 57) => "freezing drizzle",
        Some(61..=65) => "rain",
        Some(66 | 67) => "freezing rain",
        Some(71..=77) => "snow",
        Some(80..=82) => "rain showers",
        Some(85 | 86) => "snow showers",
        Some(95..=99) => "thunderstorm",
        _ => "unknown",
    }
}
