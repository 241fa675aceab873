# Makes a flat CSV file of the records inside an API's response.
source: {file: config/recipes/api-payload/response.json, recordsPath: data.items}
destination: {file: out/customers.csv}
mappings:
  - {source: id, target: id}
  - {source: name, target: name}
  - {source: address.city, target: address.city}
  - {source: address.zip, target: address.zip}
  - {source: active, target: active}
