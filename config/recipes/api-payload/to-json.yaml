# Turns the CSV file back into records as the API has them. CSV holds only text, so the kinds are named again.
source: {file: out/customers.csv}
destination: {file: out/customers.json, nest: true, pretty: false}
mappings:
  - {source: id, target: id, transform: toDecimal}
  - {source: name, target: name}
  - {source: address.city, target: address.city}
  - {source: address.zip, target: address.zip}
  - {source: active, target: active, transform: mustToBool}
